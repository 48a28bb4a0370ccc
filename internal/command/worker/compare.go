package worker

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Compare plays one job's plans, which differ in their Helm major, and marks the findings that
// only one of two has. The results mean nothing once ctx has ended.
func Compare(ctx context.Context, runner Runner, plans []plan.Plan) (results []finding.Result) {
	var majors []string
	for _, p := range plans {
		if ctx.Err() != nil {
			return nil
		}
		major := strconv.Itoa(p.Ops[0].Release.Helm)
		for _, result := range runner.Run(ctx, p) {
			results, majors = append(results, result), append(majors, major)
		}
	}
	for i := 0; len(plans) == 2 && i < len(results); i++ {
		own, other := results[i], results[(i+len(results)/2)%len(results)]
		shared := sets.New[string]()
		for _, f := range other.Findings {
			shared.Insert(f.Identity)
		}
		for j, f := range own.Findings {
			if other.Error == "" && !shared.Has(f.Identity) {
				own.Findings[j].OnlyHelm = majors[i]
			}
		}
	}
	return results
}
