package report

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// hostile holds something that is a command or markup in each format.
const hostile = "x\n::error::boom\r\n  ::stop-commands::t\r::warning::cr ##[error]old 100%0A a|b \\| " +
	"##vso[task.complete] ##teamcity[message] " +
	"<img src=x> ]]> **bold** [link](http://example.com) {0} @someone #12 `tick`\n```\n# heading\n" +
	"\x1b[2J\x1b]0;title\a\u009b\u202e\u2066\u2028\u200b::error::hidden\x00\xff"

func sizeError() finding.Finding {
	return finding.Finding{
		Severity: finding.Error,
		Rule:     "invalid-object",
		Message:  "Widget demo/first: spec.size must be an integer, not a string",
		Detail:   "Widget \"first\" is invalid:\nspec.size: Invalid value",
		Field:    "spec.size",
		Object:   &finding.Object{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "demo", Name: "first"},
		Schema:   "widgets.example.com v1, from chart/crds/widgets.yaml",
		Place: finding.Place{
			Source: &finding.Source{
				File: "chart/templates/widget.yaml", Line: 6, Column: 9, EndColumn: 34,
				Excerpt: "  size: {{ .Values.widget.size }}", RenderedAs: "large",
			},
			Value: &finding.Value{File: "chart/values.yaml", Line: 2, Path: "widget.size"},
		},
	}
}

func bare(severity finding.Severity, rule, message string) finding.Finding {
	return finding.Finding{Severity: severity, Rule: rule, Message: message}
}

func resultWith(findings ...finding.Finding) finding.Result {
	result := finding.Result{
		Chart: "./chart", Release: "demo", Namespace: "demo", Action: "install", Helm: "3.22.1",
		Target: "a blank cluster", Server: finding.Server{Version: "1.37", Source: "embedded"},
		Objects: 12, Findings: findings,
	}
	result.Judge(false)
	return result
}

func uncheckedResult() finding.Result {
	return finding.Result{Chart: "./chart", Verdict: finding.Unchecked, Error: "the server did not start\ntry --debug"}
}

// reportOf works in the folder deploy of a repository.
func reportOf(t *testing.T, results ...finding.Result) Report {
	root := t.TempDir()
	return Report{
		Results: results, Version: "1.2.3", RepoRoot: root, WorkDir: filepath.Join(root, "deploy"),
		Rules: []finding.Rule{{
			Name: "invalid-object", Summary: "The server refuses an object.", Meaning: "Why.", Fix: "How.",
		}},
	}
}

// matrixReport has one finding in both of two results.
func matrixReport(t *testing.T) Report {
	a, b := resultWith(sizeError()), resultWith(sizeError())
	a.Values, b.Values = []string{"a.yaml"}, []string{"b.yaml"}
	return reportOf(t, a, b)
}

// hostileReport has hostile in every field that a chart or a cluster can fill.
func hostileReport(t *testing.T) Report {
	object := finding.Object{APIVersion: hostile, Kind: hostile, Namespace: hostile, Name: hostile}
	inSource := finding.Finding{
		Severity: finding.Error, Rule: "invalid-object", Message: hostile, Detail: hostile, Hint: hostile,
		Field: hostile, Object: &object, Schema: hostile,
		Place: finding.Place{
			Source: &finding.Source{
				File: "a,b:" + strings.ReplaceAll(hostile, "://", ""),
				Line: 1, Column: 2, EndColumn: 9, Excerpt: hostile, RenderedAs: hostile,
			},
			Value: &finding.Value{File: hostile, Line: 1, Path: hostile},
		},
	}
	rendered := bare(finding.Warning, "unknown-field", "::error::first")
	rendered.Rendered = []finding.RenderedLine{{Number: 1, Text: hostile, Marked: true}}
	failed := finding.Result{
		Chart: "::error::" + hostile, Values: []string{hostile},
		Release: hostile, Namespace: hostile, Action: "upgrade",
		From: hostile, Verdict: finding.Fail, Target: hostile, Diff: hostile, Manifest: hostile,
		Findings: []finding.Finding{inSource, rendered},
		Changes:  &finding.Changes{Deleted: []finding.Object{object}},
		Repairs: &finding.Repairs{
			Steps:     []finding.Repair{{Summary: "::error::x", File: hostile, Command: hostile}},
			Remaining: []string{hostile},
		},
	}
	r := reportOf(t, failed, finding.Result{Chart: hostile, Verdict: finding.Unchecked, Error: hostile})
	r.Verbose = true
	return r
}

func written(t *testing.T, format string, r Report) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
