// Package worker runs rehearsals within their limits, in a child process that can be replaced
// when a chart runs away with it.
package worker

import (
	"context"

	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Runner plays one plan at a time.
type Runner interface {
	Run(context.Context, plan.Plan) []finding.Result
	Close() error
}

// guarded does a worker's work. Once a limit is hit the process must exit.
type guarded struct {
	runner Runner
	// restart gives each release of a plan the whole time.
	restart <-chan struct{}
	isSpent bool
}

func (g *guarded) answer(ctx context.Context, work order) reply {
	answer, err := limits.Guard(ctx, work.Budget, g.restart, func(ctx context.Context) reply {
		if work.Plan == nil {
			return reply{Rerendered: new(work.Rerender.Run())}
		}
		return reply{Results: g.runner.Run(ctx, *work.Plan)}
	})
	if answer.Done, g.isSpent = true, err != nil; g.isSpent {
		answer.Stopped = err.Error()
	}
	return answer
}

// Close does not wait for a rehearsal that ran away: its sandbox ends with this process.
func (g *guarded) Close() error {
	if g.isSpent {
		return nil
	}
	return g.runner.Close()
}
