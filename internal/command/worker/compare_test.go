package worker

import (
	"context"
	"slices"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// scripted gives each Helm major its result.
type scripted map[int]finding.Result

func (s scripted) Run(_ context.Context, p plan.Plan) []finding.Result {
	result := s[p.Ops[0].Release.Helm]
	result.Helm = p.Result(0).Helm
	return []finding.Result{result}
}

func (s scripted) Close() error { return nil }

func TestCompareMarksWhatOneMajorAloneFinds(t *testing.T) {
	plans := []plan.Plan{
		{Ops: []plan.Op{{Release: plan.Release{Helm: 3}}}}, {Ops: []plan.Op{{Release: plan.Release{Helm: 4}}}},
	}
	// Redaction has made them all look alike.
	with := func(identities ...string) (result finding.Result) {
		for _, identity := range identities {
			result.Findings = append(result.Findings, finding.Finding{Message: "<hidden>", Identity: identity})
		}
		return result
	}
	var got []string
	for _, result := range Compare(t.Context(), scripted{3: with("both", "a"), 4: with("b", "both")}, plans) {
		for _, f := range result.Findings {
			got = append(got, result.Helm+" "+f.Identity+f.OnlyHelm)
		}
	}
	if want := []string{"3 both", "3 a3", "4 b4", "4 both"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	results := Compare(t.Context(), scripted{3: with("a"), 4: {Error: "no server"}}, plans)
	if only := results[0].Findings[0].OnlyHelm; only != "" {
		t.Errorf("a finding was marked as only Helm %s's, though the other did not run", only)
	}
}
