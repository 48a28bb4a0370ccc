package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/command/cli"
)

var orders = flag.Uint64("orders", 2, "how many random orders TestShuffled plays")

// warm runs commands in this process, one after another, on one pool.
type warm struct {
	pool *pool.Pool
	// dir holds the folder of the pool's sandbox, whose name tells one sandbox from the next.
	dir       string
	sandboxes sets.Set[string]
	plans     int
}

// The golden reports come from a new process for each command.
func TestShuffledScenariosGiveTheirColdReports(t *testing.T) {
	server := chooseServer(t)
	if server.binary != "" || *update {
		t.Skip("the golden reports are the embedded server's, from TestScenarios")
	}
	w := &warm{pool: &pool.Pool{Program: server.program}, dir: t.TempDir(), sandboxes: sets.New[string]()}
	t.Cleanup(func() {
		if err := w.pool.Close(); err != nil {
			t.Error(err)
		}
	})
	files, err := filepath.Glob(scripts + "/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		lines := scriptLines(t, strings.TrimSuffix(filepath.Base(file), ".txtar"))
		return !slices.ContainsFunc(lines, func(words []string) bool { return slices.Contains(words, "dryrun") })
	})
	for seed := range *orders {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(files), reflect.Swapper(files))
		for place, file := range files {
			// A script runs beside its siblings, so each has a parent of its own.
			t.Run(fmt.Sprintf("order %d, place %d", seed, place), func(t *testing.T) {
				one := params(t, suite{server: server, execute: w.execute})
				one.Dir, one.Files = "", []string{file}
				testscript.Run(t, one)
			})
		}
	}
	t.Logf("%d plans took %d sandboxes", w.plans, w.sandboxes.Len())
	if w.sandboxes.Len() > w.plans/3 {
		t.Error("so few sandboxes were used again that the test shows little of resets")
	}
}

// execute leaves to the program the commands that start workers, or no rehearsal. A script that
// gives a dryrun standard input has it in stdin.yaml.
func (w *warm) execute(s *scenario, args []string) int {
	if args[0] != "dryrun" && args[0] != "preflight" {
		return s.executeProgram(args)
	}
	defer w.enter(s)()
	input, _ := os.ReadFile("stdin.yaml")
	process := cli.Process{
		Stdin: bytes.NewReader(input), Stdout: s.Stdout(), Stderr: s.Stderr(), Env: s.Getenv, Pool: w.pool,
	}
	status := cli.Run(s.t.Context(), process, args)
	if w.plans++; slices.Contains(args, "3,4") {
		w.plans++
	}
	folders, err := filepath.Glob(filepath.Join(w.dir, "chartcheck-run-*"))
	s.Check(err)
	w.sandboxes.Insert(folders...)
	return status
}

// enter gives this process the script's folder, and the variables that the libraries read for themselves.
func (w *warm) enter(s *scenario) (leave func()) {
	before, err := os.Getwd()
	s.Check(errors.Join(err, os.Chdir(s.MkAbs("."))))
	saved := map[string]string{}
	for name, value := range map[string]string{
		"HOME": s.Getenv("HOME"), "KUBECONFIG": s.Getenv("KUBECONFIG"), "TMPDIR": w.dir,
		"GIT_CONFIG_GLOBAL": s.Getenv("GIT_CONFIG_GLOBAL"),
	} {
		saved[name] = os.Getenv(name)
		s.Check(os.Setenv(name, value))
	}
	return func() {
		for name, value := range saved {
			s.Check(os.Setenv(name, value))
		}
		s.Check(os.Chdir(before))
	}
}
