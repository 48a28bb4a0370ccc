// Package worker runs rehearsals within their limits, in a child process that can be replaced
// when a chart runs away with it.
package worker

import (
	"context"

	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/rerender"
)

// Runner plays one plan at a time.
type Runner interface {
	Run(context.Context, plan.Plan) []finding.Result
	Close() error
}

// Guarded is a Runner in this process. Once a limit is hit it runs nothing more, and the process must exit.
type Guarded struct {
	Runner Runner
	Budget limits.Budget

	spent error
}

// Run gives unchecked results when a limit is hit.
func (g *Guarded) Run(ctx context.Context, p plan.Plan) []finding.Result {
	var results []finding.Result
	if g.spent == nil {
		results, g.spent = limits.Guard(ctx, g.Budget, func(ctx context.Context) []finding.Result {
			return g.Runner.Run(ctx, p)
		})
	}
	if g.spent != nil {
		return p.Unchecked(g.spent)
	}
	return results
}

func (g *Guarded) answer(ctx context.Context, work order) (answer reply) {
	if work.Plan != nil {
		answer.Results = g.Run(ctx, *work.Plan)
	} else if answer.Rerendered, g.spent = limits.Guard(ctx, g.Budget, func(context.Context) *rerender.Outcome {
		return new(work.Rerender.Run())
	}); g.spent != nil {
		answer.Stopped = g.spent.Error()
	}
	answer.Last = g.spent != nil
	return answer
}

// Close does not wait for a rehearsal that ran away: its sandbox ends with this process.
func (g *Guarded) Close() error {
	if g.spent != nil {
		return nil
	}
	return g.Runner.Close()
}
