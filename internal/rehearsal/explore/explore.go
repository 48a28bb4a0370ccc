// Package explore tries a chart's switches, and finds the faults behind them.
//
// Each variant is rendered without a cluster. What differs is rehearsed by itself, with the objects that it is
// tied to. If that shows a new fault the whole chart is rehearsed, and only this rehearsal's faults are reported.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/render"
)

// The budget counts variants and not time, so that two runs agree.
const (
	mostWays     = 4
	mostVariants = 2000
)

// Request is a chart that has been checked with the given values.
type Request struct {
	Helm         render.Helm
	Chart        *render.Chart
	Options      render.Options
	Capabilities render.Capabilities
	Switches     []plan.Switch
	// Known are the findings of that check.
	Known []finding.Finding
	// IsUpgrade says that the target has the release, and IsBlank that it is a blank cluster.
	IsUpgrade, IsBlank bool
	// Rehearse deploys another chart in the same way. An excerpt's findings need no lines.
	Rehearse func(ctx context.Context, chart *render.Chart, isExcerpt bool) ([]finding.Finding, error)
	// Progress is called before each step, from several goroutines.
	Progress func(text string)
}

// outcome is what came of a trial. Of those of one switch, the highest counts.
type outcome int

const (
	untried outcome = iota
	withoutEffect
	// passedOn is Kubernetes' switch and not the chart's, such as one in a securityContext that toYaml prints.
	passedOn
	refused
	needsValue
	tried
)

// trial is a variant, for the sake of one switch in it.
type trial struct {
	subject *toggle
	variant variant
}

// gates are its other flips.
func (t trial) gates() variant {
	return t.variant.without(t.subject)
}

type explorer struct {
	Request
	board    *board
	previews *previews
	ties     ties
	verdicts verdicts
	// outcomes are by the variant, and then by the switch.
	outcomes map[string]map[*toggle]outcome
	// done and planned count trials, for the progress.
	done, planned int
}

// Run returns the new findings. With an error they are those up to then.
func Run(ctx context.Context, request Request) ([]finding.Finding, *finding.Exploration, error) {
	x := &explorer{Request: request, ties: ties{}, outcomes: map[string]map[*toggle]outcome{}}
	x.verdicts = newVerdicts(request.Known)
	values := valuesOf(request.Chart)
	read := reads.Of(request.Chart.Root, values)
	x.board = newBoard(request.Chart.Root, values, read, request.Switches)
	x.previews = &previews{request: request, read: read, needs: read.Needs()}
	if base := x.previews.of(ctx, nil); base.err != nil {
		return nil, nil, fmt.Errorf("--explore needs a chart that renders without a cluster: %w", base.err)
	}
	err := x.tryAll(ctx, x.board.firstTrials())
	if err == nil {
		err = x.tryAll(ctx, x.board.secondTrials(x.outcomeOf))
	}
	return append(x.verdicts.found, x.board.notes()...), x.board.tally(len(x.outcomes)), err
}

func (x *explorer) outcomeOf(t trial) outcome {
	return x.outcomes[t.variant.String()][t.subject]
}

// tryAll takes the smallest variants first, so that a fault is met with the least that shows it.
func (x *explorer) tryAll(ctx context.Context, trials []trial) error {
	trials = x.withinBudget(trials)
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(len(a.variant), len(b.variant)) })
	var rendered atomic.Int64
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, t := range trials {
		group.Go(func() error {
			x.Progress(fmt.Sprintf("exploring: rendering %d of %d", rendered.Add(1), len(trials)))
			x.previews.of(ctx, t.gates())
			x.previews.of(ctx, t.variant)
			return nil
		})
	}
	_ = group.Wait()
	x.planned += len(trials)
	for _, t := range trials {
		x.done++
		x.Progress(fmt.Sprintf("exploring: trying %d of %d, %s", x.done, x.planned, t.subject.name))
		came, err := x.try(ctx, t)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("with %s: %w", t.variant, err)
		}
		x.outcomes[t.variant.String()][t.subject], t.subject.outcome = came, max(t.subject.outcome, came)
	}
	return nil
}

// withinBudget also leaves out the trials that have been made.
func (x *explorer) withinBudget(trials []trial) []trial {
	return slices.DeleteFunc(trials, func(t trial) bool {
		name := t.variant.String()
		if x.outcomes[name] == nil && len(x.outcomes) < mostVariants {
			x.outcomes[name] = map[*toggle]outcome{}
		}
		_, isPlanned := x.outcomes[name][t.subject]
		if x.outcomes[name] == nil || isPlanned {
			return true
		}
		x.outcomes[name][t.subject] = untried
		return false
	})
}

func (x *explorer) try(ctx context.Context, t trial) (outcome, error) {
	base, before, after := x.previews.of(ctx, nil), x.previews.of(ctx, t.gates()), x.previews.of(ctx, t.variant)
	switch {
	case after.err != nil && isRefusal(after.err.Error()):
		t.subject.reason = cmp.Or(t.subject.reason, after.err.Error())
		return refused, nil
	case after.err != nil && x.mendsRender(ctx, t.variant, after):
		return needsValue, nil
	case after.err != nil:
		return x.confirm(ctx, t.variant)
	}
	x.verdicts.noteUnrendered(t.variant, base.unrendered, after.unrendered)
	if before.err != nil {
		before = base
	} else if len(t.gates()) > 0 {
		// The gates may be a combination that no other trial has.
		if _, err := x.screen(ctx, t.gates(), base, before); err != nil {
			return untried, err
		}
	}
	if after.isSame(before) && len(after.unrendered) == len(before.unrendered) {
		return withoutEffect, nil
	} else if !x.board.read.Names(t.subject.path) && after.differsOnlyIn(before, t.subject.path) {
		return passedOn, nil
	}
	return x.screen(ctx, t.variant, before, after)
}
