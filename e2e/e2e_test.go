// Package e2e runs the built chartcheck through the scenarios in testdata/script.
//
// A scenario is a testscript file. Run one with: go test ./e2e -run TestScenarios/NAME
// The commands that scenarios have beside testscript's own are listed in commands, and each is
// described at its function. testdata/fixtures is at $FIXTURES. A folder that has templates/ or
// crds/ and no Chart.yaml is given one.
package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

const scripts = "testdata/script"

// scenario is the state of one script, during one of its commands.
type scenario struct {
	*testscript.TestScript
	t      testing.TB
	target *target
	report *report
}

var commands = map[string]func(*scenario, []string){
	"chartcheck": (*scenario).chartcheck,
	"exits":      (*scenario).exits,
	"dryrun":     func(s *scenario, args []string) { s.judge("dryrun", args) },
	"preflight":  func(s *scenario, args []string) { s.judge("preflight", args) },
	"ci":         func(s *scenario, args []string) { s.judge("ci", args) },
	"error":      func(s *scenario, args []string) { s.expect(finding.Error, args) },
	"warning":    func(s *scenario, args []string) { s.expect(finding.Warning, args) },
	"note":       func(s *scenario, args []string) { s.expect(finding.Note, args) },
	"verdict":    (*scenario).verdict,
	"results":    (*scenario).results,
	"json":       (*scenario).json,
	"mode":       (*scenario).mode,
	"noise":      (*scenario).noise,
	"expand":     (*scenario).expand,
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
	program := testenv.Program(t)
	fixtures, err := filepath.Abs("testdata/fixtures")
	if err != nil {
		t.Fatal(err)
	}
	_, newest := sandbox.EmbeddedMinors()
	type key struct{}
	params := testscript.Params{
		Dir: scripts, ContinueOnError: true, RequireUniqueNames: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){},
		Setup: func(env *testscript.Env) error {
			env.Values[key{}] = &scenario{t: env.T().(testing.TB)}
			env.Setenv("CHARTCHECK", program)
			env.Setenv("FIXTURES", fixtures)
			env.Setenv("NEWEST", fmt.Sprintf("1.%d", newest))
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
	testscript.Run(t, params)
}

func TestEveryRuleHasAScenario(t *testing.T) {
	files, err := filepath.Glob(scripts + "/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	expectation := regexp.MustCompile(`(?m)^(?:error|warning|note) (\S+)`)
	expected := map[string]bool{}
	for _, file := range files {
		script, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range expectation.FindAllSubmatch(script, -1) {
			expected[string(match[1])] = true
		}
	}
	for _, rule := range rules.Rules() {
		if !expected[rule.Name] {
			t.Errorf("no scenario in %s expects a finding of %s", scripts, rule.Name)
		}
	}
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
		return os.WriteFile(file, fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: 1.0.0\n", filepath.Base(chart)), 0o644)
	})
}

// run returns chartcheck's exit status, and fails the script if it wrote to the target.
func (s *scenario) run(args []string) int {
	if s.target != nil {
		s.target.takeWrites()
	}
	err := s.Exec(s.Getenv("CHARTCHECK"), args...)
	if s.target != nil {
		if writes := s.target.takeWrites(); len(writes) > 0 {
			s.Fatalf("chartcheck wrote to the target: %q", writes)
		}
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	s.Check(err)
	return 0
}

// chartcheck ARG... runs chartcheck, which must succeed.
func (s *scenario) chartcheck(args []string) {
	s.exits(append([]string{"0"}, args...))
}

// exits STATUS ARG... runs chartcheck, which must exit with the status.
func (s *scenario) exits(args []string) {
	if status := s.run(args[1:]); strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
}
