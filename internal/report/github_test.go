package report

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type workflowCommand struct {
	Name       string
	Properties map[string]string
	Message    string
}

// parseCommands reads a log as a GitHub runner does.
func parseCommands(t *testing.T, log string) []workflowCommand {
	unescape := func(text string) string {
		text, err := url.PathUnescape(text)
		expect(t, err, nil)
		return text
	}
	var commands []workflowCommand
	for line := range strings.Lines(log) {
		head, message, _ := strings.Cut(strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "::"), "::")
		name, properties, _ := strings.Cut(head, " ")
		command := workflowCommand{Name: name, Properties: map[string]string{}, Message: unescape(message)}
		for property := range strings.SplitSeq(properties, ",") {
			key, value, _ := strings.Cut(property, "=")
			command.Properties[key] = unescape(value)
		}
		commands = append(commands, command)
	}
	return commands
}

func TestGitHub(t *testing.T) {
	r := matrixReport(t)
	r.Results[0].Findings = append(r.Results[0].Findings, bare(finding.Note, "webhook", "not called"))
	r.Results = append(r.Results, uncheckedResult())
	expect(t, parseCommands(t, written(t, "github", r)), []workflowCommand{
		{
			"error", map[string]string{"title": "chartcheck could not check ./chart"},
			"the server did not start\ntry --debug",
		},
		{
			"error",
			map[string]string{
				"file": "deploy/chart/templates/widget.yaml", "line": "6", "col": "9", "endColumn": "33",
				"title": "chartcheck: invalid-object",
			},
			`Widget demo/first: spec.size must be an integer, not a string
value: deploy/chart/values.yaml:2 (widget.size)
schema: widgets.example.com v1, from chart/crds/widgets.yaml
in: ./chart with a.yaml on a blank cluster (1.37), Helm 3
    ./chart with b.yaml on a blank cluster (1.37), Helm 3`,
		},
	})
}

func TestGitHubKeepsTextAsText(t *testing.T) {
	commands := parseCommands(t, written(t, "github", hostileReport(t)))
	if len(commands) != 3 {
		t.Fatalf("got %d commands, want one for each of two findings and an unchecked result", len(commands))
	}
	expect(t, len(commands[1].Properties), 5)
	expectContains(t, commands[1].Properties["file"], `deploy/a,b:x\n::error::boom`)
	expectContains(t, commands[1].Message, "100%0A a|b")
	expectContains(t, commands[0].Message, "x\n\\::error::boom\n")
}

func TestGitHubSaysWhenAnnotationsAreHidden(t *testing.T) {
	var findings []finding.Finding
	for i := range annotationsPerLevel + 1 {
		findings = append(findings, bare(finding.Warning, "deprecated", fmt.Sprint("object ", i)))
	}
	commands := parseCommands(t, written(t, "github", reportOf(t, resultWith(findings...))))
	expect(t, len(commands), len(findings)+1)
	expectContains(t, commands[0].Message, "11 warnings")
}
