package worker

import (
	"context"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Compare plays one job's plans, which differ in their Helm major, and marks the findings that
// only one of two has. What the end of ctx has cut short is unchecked, for that cause.
func Compare(ctx context.Context, runner Runner, plans []plan.Plan) []finding.Result {
	var each [][]finding.Result
	for _, p := range plans {
		if ctx.Err() != nil {
			each = append(each, p.Unchecked(context.Cause(ctx)))
			continue
		}
		results := runner.Run(ctx, p)
		for i := range results {
			if results[i].Error != "" && ctx.Err() != nil {
				results[i].Error = context.Cause(ctx).Error()
			}
		}
		each = append(each, results)
	}
	for i := 0; len(plans) == 2 && i < len(each); i++ {
		for _, own := range each[i] {
			for _, other := range each[1-i] {
				if own.Entry == nil || own.Kind == other.Kind && own.Release == other.Release &&
					own.Namespace == other.Namespace {
					markOwn(own, other, plans[i].Ops[0].Release.Helm)
				}
			}
		}
	}
	return slices.Concat(each...)
}

func markOwn(own, other finding.Result, major int) {
	shared := sets.New[string]()
	for _, f := range other.Findings {
		shared.Insert(f.Identity)
	}
	for i, f := range own.Findings {
		if other.Error+other.Reason == "" && !shared.Has(f.Identity) {
			own.Findings[i].OnlyHelm = strconv.Itoa(major)
		}
	}
}
