// Package worker runs rehearsals within their limits: in this process, or in a child that can be
// replaced when a chart runs away with it.
package worker

import (
	"cmp"
	"context"

	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

// Runner runs one rehearsal at a time.
type Runner interface {
	Run(context.Context, rehearsal.Request) finding.Result
	Close() error
}

// Guarded is a Runner in this process. Once a limit is hit it runs nothing more, and the process must exit.
type Guarded struct {
	Runner Runner
	Budget limits.Budget

	spent error
}

// Run gives an unchecked result when a limit is hit.
func (g *Guarded) Run(ctx context.Context, request rehearsal.Request) finding.Result {
	var result finding.Result
	if g.spent == nil {
		result, g.spent = limits.Guard(ctx, g.Budget, func(ctx context.Context) finding.Result {
			return g.Runner.Run(ctx, request)
		})
	}
	if g.spent != nil {
		return Unchecked(request, g.spent)
	}
	return result
}

// Close does not wait for a rehearsal that ran away: its sandbox ends with this process.
func (g *Guarded) Close() error {
	if g.spent != nil {
		return nil
	}
	return g.Runner.Close()
}

// Unchecked is the result of a request that could not be rehearsed.
func Unchecked(request rehearsal.Request, cause error) finding.Result {
	result := finding.Result{
		Chart:     cmp.Or(request.Chart.Shown, request.Chart.Source.Ref),
		Values:    request.Chart.Values.Files,
		Release:   request.Options.Release,
		Namespace: request.Options.Namespace,
		Verdict:   finding.Unchecked,
		Error:     cause.Error(),
	}
	if from := request.From; from != nil {
		result.Action, result.From = "upgrade", cmp.Or(from.Shown, from.Source.Ref)
	}
	return result
}
