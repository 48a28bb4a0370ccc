package plan_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func op(role plan.Role, chart string) plan.Op {
	return plan.Op{Role: role, Release: plan.Release{Chart: plan.Chart{Source: render.Source{Ref: chart}}}}
}

func TestResolve(t *testing.T) {
	p := plan.Plan{Ops: []plan.Op{
		op(plan.Setup, "old"), op(plan.Checked, "My_Shop"), op(plan.Checked, "named"), op(plan.Checked, "broken"),
	}}
	p.Ops[2].Release.Options = render.Options{Release: "mine", Namespace: "own"}
	p.Ops[3].Release.Options = render.Options{StorageNamespace: "flux"}
	original := slices.Clone(p.Ops)
	resolved := p.Resolve("demo", func(r plan.Release) string { return strings.TrimPrefix(r.Chart.Name(), "broken") })
	for i, want := range []render.Options{
		{Release: "my-shop", Namespace: "demo", StorageNamespace: "demo"},
		{Release: "my-shop", Namespace: "demo", StorageNamespace: "demo"},
		{Release: "mine", Namespace: "own", StorageNamespace: "own"},
		{Namespace: "demo", StorageNamespace: "flux"},
	} {
		if got := resolved.Ops[i].Release.Options; !reflect.DeepEqual(got, want) {
			t.Errorf("operation %d has %+v, want %+v", i, got, want)
		}
	}
	if !reflect.DeepEqual(p.Ops, original) {
		t.Errorf("the original became %+v", p.Ops)
	}
}

func TestAmended(t *testing.T) {
	p := plan.Plan{Ops: []plan.Op{
		op(plan.Checked, "a"), op(plan.Setup, "b"), op(plan.Prelude, "c"), op(plan.Checked, "d"), op(plan.Checked, "e"),
	}}
	charts := func(p plan.Plan) (names string) {
		for _, each := range p.Ops {
			names += each.Release.Chart.Name()
		}
		return names
	}
	for checked, want := range map[int]string{0: "+a", 3: "ab+cd", 4: "abcd+e"} {
		if got := charts(p.Amended(checked, []plan.Op{op(plan.Prelude, "+")})); got != want || charts(p) != "abcde" {
			t.Errorf("amended at %d: %s, want %s; the original is %s", checked, got, want, charts(p))
		}
	}
}

func TestResultsAndUnchecked(t *testing.T) {
	p := plan.Plan{Ops: []plan.Op{
		op(plan.OptionalSetup, "old"), op(plan.Prelude, "new"), op(plan.Checked, "new"), op(plan.Checked, "copy"),
	}}
	last := &p.Ops[3].Release
	last.Chart.Shown, last.Chart.Values.Files = "shown", []string{"prod.yaml"}
	last.Options = render.Options{Release: "shop", Namespace: "demo"}
	p.Ops[2].Release.Helm, last.Helm = 3, 4
	none := []finding.Finding{}
	want := []finding.Result{
		{Chart: "new", From: "old", Helm: "3", Findings: none},
		{Chart: "shown", Values: []string{"prod.yaml"}, Release: "shop", Namespace: "demo", Helm: "4", Findings: none},
	}
	if got := []finding.Result{p.Result(2), p.Result(3)}; !reflect.DeepEqual(got, want) {
		t.Errorf("results: %+v, want %+v", got, want)
	}

	want[0].Action = "upgrade"
	for i := range want {
		want[i].Verdict, want[i].Error = finding.Unchecked, "no server"
	}
	if got := p.Unchecked(errors.New("no server")); !reflect.DeepEqual(got, want) {
		t.Errorf("unchecked: %+v, want %+v", got, want)
	}
}
