// Package e2e runs the built chartcheck through the scenarios in testdata/script.
//
// A scenario is a testscript file. Run one with: go test ./e2e -run TestScenarios/NAME
// The commands that scenarios have beside testscript's own are listed in commands, and each is
// described at its function. testdata/fixtures is at $FIXTURES. A folder that has templates/ or
// crds/ and no Chart.yaml is given one.
//
// Each dryrun runs under both Helm majors, and is held against the unmodified Helm (parity_test.go)
// and against testdata/golden (golden_test.go). If $CHARTCHECK_TEST_APISERVER names a stock
// kube-apiserver, every server is that one (server_test.go).
package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chartcheck/chartcheck/e2e/parity"
	"github.com/chartcheck/chartcheck/internal/finding"
)

const scripts = "testdata/script"

// suite is what all the scenarios of one test share.
type suite struct {
	server server
	// execute runs chartcheck in the scenario's folder and environment, and returns its exit status.
	execute func(s *scenario, args []string) int
	// pool has the clusters for the unmodified Helm. With none, parity is not checked.
	pool *parity.Pool
}

// scenario is the state of one script, during one of its commands.
type scenario struct {
	*testscript.TestScript
	suite
	t      testing.TB
	target *target
	report *report
	golden *golden
	// next is what the script has said about the parity of its next dryrun.
	next parityTerms
}

var commands = map[string]func(*scenario, []string){
	"chartcheck": (*scenario).chartcheck,
	"exits":      (*scenario).exits,
	"dryrun":     (*scenario).dryrun,
	"disparity":  (*scenario).disparity,
	"implied":    (*scenario).implied,
	"preflight":  func(s *scenario, args []string) { s.judge("preflight", args) },
	"ci":         func(s *scenario, args []string) { s.judge("ci", args) },
	"plan":       func(s *scenario, args []string) { s.judge("plan", args) },
	"error":      func(s *scenario, args []string) { s.expect(finding.Error, args) },
	"warning":    func(s *scenario, args []string) { s.expect(finding.Warning, args) },
	"note":       func(s *scenario, args []string) { s.expect(finding.Note, args) },
	"verdict":    (*scenario).verdict,
	"results":    (*scenario).results,
	"json":       (*scenario).json,
	"mode":       (*scenario).mode,
	"noise":      (*scenario).noise,
	"expand":     (*scenario).expand,
	"replace":    (*scenario).replace,
	"target":     (*scenario).startTarget,
	"user":       (*scenario).user,
	"unpublish":  (*scenario).unpublish,
	"seed":       (*scenario).seed,
	"apply":      (*scenario).apply,
	"deploy":     (*scenario).deploy,
	"record":     (*scenario).record,
	"repair":     (*scenario).repair,
	"publish":    (*scenario).publish,
}

func TestScenarios(t *testing.T) {
	server := chooseServer(t)
	// The Helm in this process must not use the developer's cache or registry logins.
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	pool := &parity.Pool{Blank: server.options(server.newest)}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
	testscript.Run(t, params(t, suite{server: server, execute: (*scenario).executeProgram, pool: pool}))
}

func params(t *testing.T, shared suite) testscript.Params {
	fixtures, err := filepath.Abs("testdata/fixtures")
	if err != nil {
		t.Fatal(err)
	}
	type key struct{}
	params := testscript.Params{
		Dir: scripts, ContinueOnError: true, RequireUniqueNames: true, Condition: shared.server.meets,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){},
		Setup: func(env *testscript.Env) error {
			env.Values[key{}] = &scenario{suite: shared, t: env.T().(testing.TB)}
			env.Setenv("FIXTURES", fixtures)
			env.Setenv("NEWEST", fmt.Sprintf("1.%d", shared.server.newest))
			env.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(fixtures, "gitconfig"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			// The default major must not follow a Helm that happens to be installed.
			env.Setenv("HELM_BIN", "no-helm")
			return addChartFiles(env.WorkDir)
		},
	}
	for name, command := range commands {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) == 0 {
				ts.Fatalf("%s needs arguments, and cannot be negated", name)
			}
			s := ts.Value(key{}).(*scenario)
			s.TestScript = ts
			command(s, args)
		}
	}
	return params
}

func addChartFiles(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "templates" && entry.Name() != "crds" {
			return err
		}
		chart := filepath.Dir(path)
		file := filepath.Join(chart, "Chart.yaml")
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		content := fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: 1.0.0\n", filepath.Base(chart))
		return os.WriteFile(file, content, 0o644)
	})
}
