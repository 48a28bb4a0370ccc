package rehearsal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func named(name string, op plan.Op) plan.Op {
	op.Release.Options.Release = name
	return op
}

func verdicts(results []finding.Result) (lines []string) {
	for _, result := range results {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(
			result.Release, result.Action, result.Verdict, faults(result)+result.Error)))
	}
	return lines
}

func expectVerdicts(t *testing.T, results []finding.Result, want ...string) {
	t.Helper()
	if got := verdicts(results); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEachOperationMeetsThoseBeforeIt(t *testing.T) {
	session := newSession(t)
	for _, helm := range []int{3, 4} {
		operator := templates(settings("name: s", "a")).withCRDs(widgets("type: integer")).chart(t)
		p := onBlank(operator, helm)
		p.Ops = []plan.Op{
			named("operator", p.Ops[0]),
			named("broken", deployOf(files{"values.yaml": "a: ["}.chart(t), helm, plan.Checked)),
			named("user", deployOf(templates(widget("big"), settings("name: s", "b")).chart(t), helm, plan.Checked)),
			named("operator", deployOf(templates(settings("name: t", "a")).chart(t), helm, plan.Checked)),
		}
		expectVerdicts(t, session.Run(t.Context(), p), "operator install pass", "broken  fail invalid-chart",
			"user install fail not-owned invalid-object", "operator upgrade pass")
	}
}

func TestAPlanIsNotChangedByPlayingIt(t *testing.T) {
	p := onBlank(templates(widget("3")).withCRDs(widgets("type: integer")).chart(t), 3)
	broken := deployOf(templates(widget("3")).chart(t), 3, plan.OptionalSetup)
	p.Ops, p.Extras.FixDir = []plan.Op{broken, p.Ops[0]}, t.TempDir()
	p.Ops[1].Release.Options.SkipCRDs = true
	before, err := json.Marshal(p)
	must(t, err)

	result := newSession(t).check(t, p)
	if result.Action != "install" || !strings.Contains(asJSON(t, result), "the upgrade was not rehearsed") ||
		result.Repairs == nil || !result.Repairs.Passes {
		t.Errorf("want an install with a note and repairs that pass, got %s", asJSON(t, result))
	}
	if after, _ := json.Marshal(p); !bytes.Equal(before, after) {
		t.Errorf("the plan was\n%s\nand is now\n%s", before, after)
	}
}

func TestAnIgnoredErrorIsNotHeldAgainstRepairs(t *testing.T) {
	p := onBlank(templates(widget("3"), settings("name: Bad", "a")).withCRDs(widgets("type: integer")).chart(t), 3)
	p.Ops[0].Release.Options.SkipCRDs = true
	p.Extras.FixDir, p.Policy.Ignore = t.TempDir(), []plan.Ignore{{Rule: "invalid-object"}}
	result := newSession(t).check(t, p)
	if result.Repairs == nil || !result.Repairs.Passes || len(result.Repairs.Remaining) > 0 {
		t.Errorf("want repairs that pass with nothing left, got %s", asJSON(t, result))
	}
}

func TestABrokenChartFailsWhateverItIsUpgradedFrom(t *testing.T) {
	p := onBlank(files{"values.yaml": "a: ["}.chart(t), 3)
	absent := plan.Chart{Source: render.Source{Ref: filepath.Join(t.TempDir(), "absent")}}
	p.Ops = []plan.Op{deployOf(absent, 3, plan.Setup), p.Ops[0]}
	if result := newSession(t).check(t, p); faults(result) != "invalid-chart" {
		t.Errorf("want invalid-chart, got %s", asJSON(t, result))
	}
}

// Whatever a Secret's value hides, the findings and the verdict are those of a value that hides nothing.
func TestRedactionChangesNoVerdict(t *testing.T) {
	session := newSession(t)
	for _, secret := range []string{"harmless", "billing", "billing-probe", "unknown-kind", "example.com"} {
		p := onBlank(templates(
			object("v1", "Secret", "name: login", "stringData: {user: "+secret+"}"),
			object("example.com/v1", "Probe", "name: billing-probe"), object("example.com/v1", "Probe", "name: other"),
		).chart(t), 3)
		p.Policy.Ignore = []plan.Ignore{{Rule: "unknown-kind", Object: "Probe/billing-*"}}
		result := session.check(t, p)
		if faults(result) != "unknown-kind" || result.Ignored != 1 || result.Findings[0].Object.Name != "other" {
			t.Errorf("with the secret %q: %s", secret, asJSON(t, result))
		}
	}
}

func TestAnIgnoredErrorIsNotHeldAgainstTheChartToUpgradeFrom(t *testing.T) {
	session := newSession(t)
	for _, helm := range []int{3, 4} {
		chart := templates(settings("name: s", "a"), widget("3")).chart(t)
		p := onBlank(chart, helm)
		p.Ops = []plan.Op{deployOf(chart, helm, plan.Setup), p.Ops[0]}
		p.Policy.Ignore = []plan.Ignore{{Rule: "unknown-kind"}}
		expectVerdicts(t, session.Run(t.Context(), p), "demo upgrade pass")
	}
}
