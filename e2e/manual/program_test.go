package manual_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
)

// outsideSetting matches the variables by which a developer's machine or a CI system changes a report.
var outsideSetting = regexp.MustCompile(`^(HELM_|KUBE|GITHUB_|CHARTCHECK_)`)

// run runs chartcheck in the repository's root as a new user would: with no cluster and no Helm.
func run(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	missing := filepath.Join(t.TempDir(), "missing")
	command := exec.CommandContext(t.Context(), testenv.Program(t), args...)
	command.Dir = root
	command.Env = append(slices.DeleteFunc(os.Environ(), outsideSetting.MatchString),
		"KUBECONFIG="+missing, "HELM_BIN="+missing)
	printed, err := command.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return progress.ReplaceAllString(string(printed), ""), command.ProcessState.ExitCode()
}

var (
	// progress is what a terminal would have erased.
	progress    = regexp.MustCompile(`(?m)^Checking \d+ of \d+: .*\n`)
	commandLine = regexp.MustCompile(`(?m)^\s*(?:\$ |- )?(?:run: )?(?:helm )?(?:[\w./]*/)?chartcheck +(\S.*)`)
	// continuation is a shell's, or that of a folded YAML string whose next line is a flag.
	continuation = regexp.MustCompile(`\\\n\s*|\n\s+(--\w)`)
	word         = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	variable     = regexp.MustCompile(`\$\w+`)
)

// commandsIn returns the arguments of each chartcheck command in a script. Every variable has the
// value 1, which flags take as a name and as a number.
func commandsIn(script string) (commands [][]string) {
	unquote := strings.NewReplacer(`"`, "", "'", "")
	for _, match := range commandLine.FindAllStringSubmatch(continuation.ReplaceAllString(script, " $1"), -1) {
		var args []string
		for _, each := range word.FindAllString(match[1], -1) {
			if strings.ContainsAny(each[:1], "#|&<>") {
				break
			}
			args = append(args, unquote.Replace(variable.ReplaceAllString(each, "1")))
		}
		if len(args) > 0 {
			commands = append(commands, args)
		}
	}
	return commands
}
