package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

const installHeadline = "install of release demo (./chart) in namespace demo " +
	"on a blank cluster, Kubernetes 1.37 (embedded), Helm 3.22.1"

func TestTextFinding(t *testing.T) {
	rendered := bare(finding.Warning, "unknown-field", "spec.colour is dropped")
	rendered.Hint = "Did you mean color?\n\nOr remove it."
	rendered.Source = &finding.Source{File: "chart/templates/gadget.yaml"}
	rendered.Value = &finding.Value{Path: "extra"}
	rendered.Rendered = []finding.RenderedLine{
		{Number: 9, Text: "spec:"}, {Number: 10, Text: "  colour: red", Marked: true},
	}
	r := reportOf(t, resultWith(
		bare(finding.Note, "webhook", "a"), rendered, sizeError(),
		bare(finding.Note, "webhook", "b"), bare(finding.Note, "lookup", "c")))

	expect(t, written(t, "text", r), installHeadline+`

error[invalid-object]: Widget demo/first: spec.size must be an integer, not a string
  --> chart/templates/widget.yaml:6
   |
 6 |   size: {{ .Values.widget.size }}
   |         ^^^^^^^^^^^^^^^^^^^^^^^^^ rendered as "large"
   = value: chart/values.yaml:2 (widget.size)
   = schema: widgets.example.com v1, from chart/crds/widgets.yaml

warning[unknown-field]: spec.colour is dropped
   --> chart/templates/gadget.yaml (rendered lines)
    |
  9 | spec:
 10 |   colour: red
    |   ^^^^^^^^^^^
    = value: a --set flag (extra)
    = hint: Did you mean color?

            Or remove it.

3 notes (1 lookup, 2 webhook); use --verbose to read more
FAIL: 1 error, 1 warning; 12 objects checked
`)

	uncolored := written(t, "text", r)
	r.Color = true
	colored := written(t, "text", r)
	expectContains(t, colored, "\x1b[1;31merror[invalid-object]\x1b[0m")
	expect(t, regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(colored, ""), uncolored)

	r.Color, r.Verbose = false, true
	expectContains(t, written(t, "text", r), "note[lookup]: c\n\nFAIL",
		"   = detail: Widget \"first\" is invalid:\n             spec.size: Invalid value\n")
}

func TestCaretsStayUnderTheSpan(t *testing.T) {
	for name, test := range map[string]struct {
		source       finding.Source
		line, carets string
	}{
		"tab and wide": {finding.Source{Excerpt: "\t名: x y", Column: 5, EndColumn: 6}, "    名: x y", "        ^"},
		"escape":       {finding.Source{Excerpt: "\x1b: x\r", Column: 4, EndColumn: 5}, `\x1b: x`, "      ^"},
		"no columns":   {finding.Source{Excerpt: "  a: b"}, "  a: b", "  ^^^^"},
		"past the end": {finding.Source{Excerpt: "a: b", Column: 4, EndColumn: 99}, "a: b", "   ^"},
		"long": {
			finding.Source{Excerpt: strings.Repeat("a", 500) + "X", Column: 501},
			"…" + strings.Repeat("a", maxExcerptPart) + "X", strings.Repeat(" ", maxExcerptPart+1) + "^",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := bare(finding.Error, "rule", "message")
			f.Source, test.source.Line = &test.source, 1
			expectContains(t, written(t, "text", reportOf(t, resultWith(f))),
				" 1 | "+test.line+"\n   | "+test.carets+"\n")
		})
	}
}

func TestTextUpgrade(t *testing.T) {
	result := resultWith()
	result.Action, result.From, result.Ignored = "upgrade", "git:main", 2
	result.Manifest, result.Diff = "---\r\nkind: A\r\n", "-a: 1\n+a: 2\n"
	result.Changes = &finding.Changes{
		Created: []finding.Object{{Kind: "A", Name: "new"}}, Unchanged: 3,
		Deleted: []finding.Object{{Kind: "B", Name: "old"}},
	}
	result.Repairs = &finding.Repairs{
		Steps: []finding.Repair{
			{Summary: "Apply the CRDs", File: "fix/crds.yaml", Command: "kubectl apply -f fix/crds.yaml"},
		},
		Passes: true, Remaining: []string{"a field is dropped"},
	}
	expect(t, written(t, "text", reportOf(t, result)),
		"upgrade of release demo (from git:main to ./chart) in namespace demo "+
			`on a blank cluster, Kubernetes 1.37 (embedded), Helm 3.22.1

manifest:
---
kind: A

changes: 1 created, 0 changed, 3 unchanged, 1 deleted
  - B old

diff:
-a: 1
+a: 2

repairs:
  Apply the CRDs (fix/crds.yaml)
    kubectl apply -f fix/crds.yaml
  With these applied in the sandbox, the upgrade passes. The cluster was not changed.
  remaining: a field is dropped

PASS: 0 errors, 0 warnings, 2 ignored; 12 objects checked
`)
}

func TestTextBothHelms(t *testing.T) {
	shared, own := bare(finding.Warning, "deprecated", "old"), bare(finding.Error, "conflict", "owned by kubectl")
	own.OnlyHelm = "4"
	helm4 := resultWith(own, shared)
	helm4.Helm = "4.3.2"
	expect(t, written(t, "text", reportOf(t, resultWith(shared), helm4)), installHeadline+` and 4.3.2

error[conflict]: owned by kubectl
   = helm: only with Helm 4

warning[deprecated]: old

The Helm majors differ: Helm 3 passes; Helm 4 fails, and alone has 1 error
FAIL: 1 error, 1 warning; of 2 checks, 1 passed and 1 failed
`)
}

func TestTextPreflight(t *testing.T) {
	stranded := bare(finding.Error, "removed-api", "PodSecurityPolicy is gone")
	server := finding.Server{Version: "1.25", Source: "stock"}
	r := reportOf(t,
		finding.Result{Action: "preflight", Target: "context prod", Server: server, Verdict: finding.Pass},
		finding.Result{
			Action: "preflight", Target: "context prod", Server: server, Verdict: finding.Fail,
			Release: "web", Namespace: "shop", Findings: []finding.Finding{stranded},
		})
	expect(t, written(t, "text", r), `preflight on context prod, Kubernetes 1.25 (stock)
preflight of release web in namespace shop on context prod, Kubernetes 1.25 (stock)

error[removed-api]: PodSecurityPolicy is gone
   = in: release shop/web on context prod (1.25)

FAIL: 1 error, 0 warnings; of 2 checks, 1 passed and 1 failed
`)
}

func TestTextShowsARepeatOnce(t *testing.T) {
	r := matrixReport(t)
	r.Results[1].Findings[0].Value = &finding.Value{File: "b.yaml", Line: 1, Path: "widget.size"}
	text := written(t, "text", r)
	expect(t, strings.Count(text, "error["), 1)
	expectContains(t, text, "   = value: chart/values.yaml:2 (widget.size)\n   = value: b.yaml:1 (widget.size)\n",
		`   = in: ./chart with a.yaml on a blank cluster (1.37), Helm 3
         ./chart with b.yaml on a blank cluster (1.37), Helm 3
`)
}

func TestTextVerdicts(t *testing.T) {
	expect(t, written(t, "text", reportOf(t, uncheckedResult())), `check of ./chart

unchecked: chartcheck could not check ./chart
  the server did not start
  try --debug

UNCHECKED: chartcheck could not do its job, so there is no verdict
`)
	expectContains(t, written(t, "text", reportOf(t, resultWith(), uncheckedResult())),
		"\nUNCHECKED: 0 errors, 0 warnings; of 2 checks, 1 passed and 0 failed; 1 could not be done\n")
	expectContains(t, written(t, "text", reportOf(t, finding.Result{})), "\nUNCHECKED: ")
	expect(t, written(t, "text", Report{}), "NOTHING TO CHECK: no chart was selected\n")

	strict := resultWith(bare(finding.Warning, "deprecated", "old"))
	strict.Judge(true)
	expectContains(t, written(t, "text", reportOf(t, strict)), "\nFAIL: 0 errors, 1 warning (--strict);")
}

func TestTable(t *testing.T) {
	passed := resultWith(bare(finding.Warning, "deprecated", "old"))
	passed.Chart, passed.Values = "charts/名", []string{"a.yaml"}
	table := Table(reportOf(t, passed, resultWith(sizeError()), uncheckedResult()))
	expect(t, table, `VERDICT    CHART      VALUES  ACTION   TARGET                  HELM    ERRORS  WARNINGS
pass       charts/名  a.yaml  install  a blank cluster (1.37)  3.22.1  0       1
fail       ./chart    -       install  a blank cluster (1.37)  3.22.1  1       0
unchecked  ./chart    -       -        -                       -       -       -
`)
}
