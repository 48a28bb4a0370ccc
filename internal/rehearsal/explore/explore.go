// Package explore tries a chart's switches, and finds the faults behind them.
//
// Each variant is rendered without a cluster. What differs is rehearsed by itself, with the objects that it is
// tied to. If that shows a new fault the whole chart is rehearsed, and only this rehearsal's faults are reported.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"golang.org/x/sync/errgroup"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// The budget counts variants and not time, so that two runs agree.
const (
	mostWays     = 8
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

type explorer struct {
	Request
	board    *board
	previews *previews
	ties     ties
	verdicts verdicts
	// planned has the subjects of each variant's trials, and made the variants that have been tried.
	planned map[string]sets.Set[*toggle]
	made    sets.Set[string]
	// trials are all so far, and done counts those that have begun.
	trials []trial
	done   int
}

// Run returns the new findings. With an error they are those up to then.
func Run(ctx context.Context, request Request) ([]finding.Finding, *finding.Exploration, error) {
	x := &explorer{Request: request, ties: ties{}, planned: map[string]sets.Set[*toggle]{}, made: sets.New[string]()}
	x.verdicts = newVerdicts(request.Known)
	values := valuesOf(request.Chart)
	read := reads.Of(request.Chart.Root, values)
	x.board = newBoard(request.Chart, values, read, request.Switches)
	x.previews = &previews{request: request, read: read, needs: read.Needs()}
	// No redactor has seen what a preview renders, so its errors are never quoted.
	if x.previews.of(ctx, nil).err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx),
			errors.New(`--explore needs a chart that renders without a cluster, as under "helm template"`))
	}
	err := x.tryAll(ctx, x.board.firstTrials())
	if err == nil {
		err = x.tryAll(ctx, append(x.board.secondTrials(), x.withOwnCRDs(ctx)...))
	}
	return append(x.verdicts.found, x.board.notes()...), x.board.tally(len(x.made)), err
}

// withOwnCRDs tries each variant that lacked a CRD again, with the switch that makes the chart bring it.
func (x *explorer) withOwnCRDs(ctx context.Context) (trials []trial) {
	for _, lack := range x.verdicts.lacks {
		defines := func(object *render.Object) bool { return crd.Kind(object.Stated) == lack.kind }
		at := slices.IndexFunc(x.trials, func(t trial) bool {
			return slices.ContainsFunc(x.previews.of(ctx, t.variant).objects(), defines)
		})
		if at < 0 {
			continue
		} else if both, agree := lack.variant.with(x.trials[at].variant...); agree {
			trials = append(trials, trial{x.trials[at].subject, both})
		}
	}
	return trials
}

// tryAll takes the smallest variants first, so that a fault is met with the least that shows it.
func (x *explorer) tryAll(ctx context.Context, trials []trial) error {
	trials = lists.Filter(trials, x.admit)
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
	x.trials = append(x.trials, trials...)
	for _, t := range trials {
		x.done++
		x.Progress(fmt.Sprintf("exploring: trying %d of %d, %s", x.done, len(x.trials), t.subject.name))
		came, err := x.try(ctx, t)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("with %s: %w", t.variant, err)
		}
		x.made.Insert(t.variant.String())
		t.subject.outcome = max(t.subject.outcome, came)
	}
	return nil
}

// admit is false of a trial that is planned already, or over the budget.
func (x *explorer) admit(t trial) bool {
	name := t.variant.String()
	if x.planned[name].Has(t.subject) || x.planned[name] == nil && len(x.planned) == mostVariants {
		return false
	}
	x.planned[name] = x.planned[name].Union(sets.New(t.subject))
	return true
}

func (x *explorer) try(ctx context.Context, t trial) (outcome, error) {
	base, before, after := x.previews.of(ctx, nil), x.previews.of(ctx, t.gates()), x.previews.of(ctx, t.variant)
	switch {
	case after.err != nil && isRefusal(after.err.Error()):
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
	} else if t.subject.isBoolean() && !x.board.read.Names(t.subject.path) &&
		after.differsOnlyIn(before, t.subject.path) {
		return passedOn, nil
	}
	came, err := x.screen(ctx, t.variant, before, after)
	for _, gate := range t.gates() {
		// It may have no effect but to let another switch have one.
		if gate.outcome == withoutEffect &&
			!after.isSame(x.previews.of(ctx, t.variant.without(gate.toggle))) {
			gate.outcome = came
		}
	}
	return came, err
}
