package output

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

var (
	passed = finding.Result{Chart: "a", Verdict: finding.Pass}
	failed = finding.Result{Chart: "b", Verdict: finding.Fail, Findings: []finding.Finding{
		{Severity: finding.Error, Rule: "some-rule", Message: "refused"},
	}}
	unchecked = finding.Result{Chart: "c", Verdict: finding.Unchecked, Error: "no server"}
)

func finish(
	t *testing.T, options Options, variables map[string]string, results ...finding.Result,
) (stdout string, outcome error) {
	t.Helper()
	var out, errOut strings.Builder
	console := NewConsole(&out, &errOut, func(name string) string { return variables[name] }, false)
	printer, err := NewPrinter(t.Context(), console, options, "test", nil)
	if err != nil {
		t.Fatal(err)
	}
	outcome = printer.Finish(results)
	return out.String(), outcome
}

func TestUncheckedComesBeforeFailed(t *testing.T) {
	text := Options{Format: "table"}
	if _, err := finish(t, text, nil, passed); err != nil {
		t.Errorf("a pass: %v", err)
	}
	if _, err := finish(t, text, nil, passed, failed); !errors.Is(err, ErrFailed) {
		t.Errorf("a failure: %v", err)
	}
	if out, err := finish(t, text, nil, failed, unchecked); err == nil ||
		!strings.Contains(err.Error(), "1 of 2") || !strings.Contains(out, "refused") {
		t.Errorf("both: %v\n%s", err, out)
	}
	if out, err := finish(t, text, nil, unchecked); err == nil || err.Error() != "no server" || out != "" {
		t.Errorf("unchecked, as text: %v\n%s", err, out)
	}
	if out, err := finish(t, Options{Format: "yaml"}, nil, unchecked); err == nil ||
		!strings.Contains(out, "verdict: unchecked") {
		t.Errorf("unchecked, as YAML: %v\n%s", err, out)
	}
}

func TestGitHubGetsAnnotationsAndASummaryByDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	github := map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
	for _, options := range []Options{{Format: "json"}, {Format: "text", NoGitHub: true}} {
		if out, _ := finish(t, options, github, failed); strings.Contains(out, "::error") {
			t.Errorf("%+v:\n%s", options, out)
		}
	}
	options := Options{Format: "text", Color: "always", Reports: []string{"text=new/report.txt"}}
	out, _ := finish(t, options, github, failed)
	if !strings.Contains(out, "\n::error ") || !strings.Contains(out, "\x1b[") {
		t.Errorf("no annotation or no colour in\n%s", out)
	}
	for _, file := range []string{"summary.md", "new/report.txt"} {
		text, err := os.ReadFile(file)
		if err != nil || strings.Count(string(text), "refused") != 1 || strings.Contains(string(text), "\x1b") {
			t.Errorf("%s: %v\n%s", file, err, text)
		}
	}
}

func TestSayKeepsAChartsTextInert(t *testing.T) {
	var errOut strings.Builder
	NewConsole(nil, &errOut, func(string) string { return "" }, false).Say("Error", "a\x1b[2J\n::error::b ##vso[c]\n")
	if got, want := errOut.String(), "Error: a\\x1b[2J\n  | \\::error::b ##vso\\[c]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
