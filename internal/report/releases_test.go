package report_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/report"
)

func commentOn(t *testing.T, effects ...finding.Effect) string {
	var text strings.Builder
	result := finding.Result{Release: "web", Entry: &finding.Source{}, Verdict: finding.Pass, Effects: effects}
	r := report.Report{Results: []finding.Result{result}, OfReleases: true}
	if err := report.Write(&text, "markdown", r); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func effectOn(action, kind, name, line string, lines int) finding.Effect {
	diff := "--- a\n+++ b\n@@ -1 +1 @@\n" + strings.Repeat("+"+line+"\n", lines) + "+end of " + name + "\n"
	return finding.Effect{Action: action, Object: finding.Object{Kind: kind, Name: name}, Diff: diff}
}

func TestACommentLeavesOutWholeDiffsAndNamesThem(t *testing.T) {
	effects := []finding.Effect{effectOn(finding.Update, "CustomResourceDefinition", "huge", "field", 20_000)}
	for i := range 100 {
		effects = append(effects, effectOn(finding.Create, "ConfigMap", fmt.Sprint("map-", i, "."), "größe", 150))
	}
	text := commentOn(t, append(effects, effectOn(finding.Delete, "Service", "gone", "port", 1))...)
	if size := utf8.RuneCountInString(text); size > 65_536 {
		t.Errorf("it has %d characters", size)
	}
	if strings.Index(text, "end of gone") > strings.Index(text, "end of map-0.") {
		t.Error("the deletion is not first")
	}
	for _, effect := range effects {
		isShown := strings.Contains(text, "+end of "+effect.Object.Name+"\n")
		if isNamed := strings.Contains(text, "- `"+effect.Action+" "+effect.Object.String()); isShown == isNamed {
			t.Errorf("%s is shown: %v, and named as left out: %v", effect.Object, isShown, isNamed)
		}
	}
}

func TestADiffStaysText(t *testing.T) {
	text := commentOn(t, effectOn(finding.Update, "Role", "</code><img>@team", "```\n::error::x ##[group]", 1))
	for _, unwanted := range []string{"Role </code>", "\n::error", "##[group]", "\n```diff"} {
		if strings.Contains(text, unwanted) {
			t.Errorf("it has %q:\n%s", unwanted, text)
		}
	}
}
