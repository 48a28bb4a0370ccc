package manual_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A console block holds "$ chartcheck ..." lines, each followed by all that it prints. "$ echo $?"
// shows the exit status.
func TestConsoleBlocksShowRealOutput(t *testing.T) {
	count := 0
	for _, p := range readManual(t) {
		for _, block := range p.blocks {
			if block.language != "console" {
				continue
			}
			count++
			t.Run(p.path, func(t *testing.T) {
				if diff := cmp.Diff(block.text, replay(t, block.text)); diff != "" {
					t.Errorf("the output differs (-shown +real):\n%s", diff)
				}
			})
		}
	}
	if count == 0 {
		t.Error("found no console block")
	}
}

func replay(t *testing.T, shown string) string {
	t.Helper()
	var transcript strings.Builder
	status := 0
	for line := range strings.Lines(shown) {
		var output string
		switch commands := commandsIn(line); {
		case !strings.HasPrefix(line, "$ "):
			continue
		case line == "$ echo $?\n":
			output = fmt.Sprintln(status)
		case len(commands) == 1:
			output, status = run(t, commands[0]...)
		default:
			t.Fatalf("a console block can run only chartcheck, not %q", line)
		}
		transcript.WriteString(line + output)
	}
	return transcript.String()
}

// parse has the command and its flags read, and nothing run. An argument may be any word.
func parse(t *testing.T, args []string) (complaint string, parses bool) {
	t.Helper()
	output, status := run(t, slices.Concat(args[:1], []string{"--help"}, args[1:])...)
	return output, status == 0
}

func TestOtherCommandsParse(t *testing.T) {
	count := 0
	for _, p := range readManual(t) {
		for _, block := range p.blocks {
			if block.language == "console" {
				continue
			}
			for _, args := range commandsIn(block.text) {
				count++
				if complaint, parses := parse(t, args); !parses {
					t.Errorf("%s: chartcheck %s: %s", p.path, strings.Join(args, " "), complaint)
				}
			}
		}
	}
	if count == 0 {
		t.Error("found no command")
	}
}

func TestWrongCommandsDoNotParse(t *testing.T) {
	for _, args := range [][]string{
		{"dry-run", "./chart"},
		{"dryrun", "./chart", "--no-such-flag"},
		{"snapshot", "prod.json", "--watch"},
		{"ci", "--shard", "first"},
	} {
		if _, parses := parse(t, args); parses {
			t.Errorf("chartcheck %s parses", strings.Join(args, " "))
		}
	}
}

func TestCommandsAreFoundInScripts(t *testing.T) {
	const script = `go install ./cmd/chartcheck # not a command
bin/chartcheck dryrun ./chart \
  --set 'a=b c' # a comment
helm chartcheck version | head
script:
  - >-
    chartcheck ci
    --shard "$INDEX/$TOTAL"
`
	want := [][]string{{"dryrun", "./chart", "--set", "a=b c"}, {"version"}, {"ci", "--shard", "1/1"}}
	if diff := cmp.Diff(want, commandsIn(script)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRulesPageIsGenerated(t *testing.T) {
	generated, _ := run(t, "explain", "--markdown")
	if diff := cmp.Diff(readFile(t, "docs/rules.md"), generated); diff != "" {
		t.Errorf("docs/rules.md is out of date; run \"make docs\" (-file +generated):\n%s", diff)
	}
}
