package released_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestRuleNames(t *testing.T) {
	list, stderr, status := chartcheck(t, ".", "explain")
	if status != 0 {
		t.Fatalf("status %d: %s", status, stderr)
	}
	wantListed(t, "rules.txt", regexp.MustCompile(`(?m)^\S+`).FindAllString(list, -1))
}

// use is a line of flags.txt.
type use struct {
	// spellings are the long name, and the shorthand if there is one.
	spellings []string
	value     string
}

func TestCommandsAndFlags(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		uses := map[string][]use{}
		for _, line := range listed(t, release, "flags.txt") {
			commands, rest, _ := strings.Cut(line, ": ")
			spellings, value, _ := strings.Cut(rest, " ")
			for command := range strings.SplitSeq(commands, ", ") {
				uses[command] = append(uses[command], use{strings.Split(spellings, "|"), value})
			}
		}
		for command, uses := range uses {
			t.Run(command, func(t *testing.T) { checkCommand(t, command, uses) })
		}
	})
}

var shorthandInHelp = regexp.MustCompile(`(?m)^ +(-\w), (--[\w-]+)`)

// checkCommand gives all the flags in one call: --help comes into force only after they are parsed.
func checkCommand(t *testing.T, command string, uses []use) {
	// A flag that has come to need a value would take the next flag for it, unseen. Before this
	// pair it takes the first word, and the second is then refused.
	guard := []string{"--kube-token", "--text"}
	if !slices.ContainsFunc(uses, func(u use) bool { return u.spellings[0] == guard[0] }) {
		guard = nil
	}
	args := strings.Fields(command)
	longNames := map[string]string{}
	for _, u := range uses {
		for _, spelling := range u.spellings {
			longNames[spelling] = u.spellings[0]
			if u.value != "" {
				args = append(args, spelling, u.value)
			} else {
				args = append(append(args, spelling), guard...)
			}
		}
	}
	help, stderr, status := chartcheck(t, ".", args...)
	if status != 0 || !strings.Contains(help, "Usage:\n  chartcheck "+command) {
		t.Fatalf("status %d, and not the command's help:\n%s%.300s", status, stderr, help)
	}
	for _, match := range shorthandInHelp.FindAllStringSubmatch(help, -1) {
		if was, released := longNames[match[1]]; released && was != match[2] {
			t.Errorf("%s stood for %s, and now stands for %s", match[1], was, match[2])
		}
	}
}
