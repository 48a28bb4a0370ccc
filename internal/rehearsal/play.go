package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chartcheck/chartcheck/internal/cluster/egress"
	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/retry"
	"github.com/chartcheck/chartcheck/internal/rehearsal/ties"
	"github.com/chartcheck/chartcheck/render"
)

// played is what came of an operation, with its preludes.
type played struct {
	*evidence.Evidence
	op     plan.Op
	result finding.Result
	// chart and run let the locator render again. There is no run if the chart does not load.
	chart *render.Chart
	run   *render.Run
	// out may be nil. hasRun says that a deployer had its charts, and went to work.
	out    *deploy.Outcome
	hasRun bool
	// isStuck says that it might fare better later. unrendered is the doubt that keeps its failure to
	// render from being a fault.
	isStuck    bool
	unrendered string
	// isSound says that the real Helm would succeed, whatever the policy makes of the findings.
	isSound bool
	// withdrawn are its findings that a later release has mended.
	withdrawn []*finding.Finding
	// later has what came of each action that was tried afterwards.
	later []finding.Result
}

// round says how far one play of a plan goes.
type round struct {
	locates    bool
	afterwards []plan.Action
}

// play returns what came of the Checked operations by their indexes. It starts again where the
// sandbox was unfit, or an attempt has learnt that it must start from another state.
func (r *rehearsal) play(ctx context.Context, p plan.Plan, how round) ([]*played, error) {
	for {
		checked, err := (&attempt{rehearsal: r, round: how, plan: p, standings: map[releaseKey]*standing{}}).run(ctx)
		if err = r.session.cause(ctx, err); !errors.Is(err, pool.ErrUnfit) && !errors.Is(err, errStartAgain) {
			return checked, err
		}
	}
}

var errStartAgain = errors.New("the plan must start from another state")

// attempt is one try at a plan, in a sandbox that is as good as new.
type attempt struct {
	*rehearsal
	round
	plan plan.Plan
	// gate is opened by the first operation that needs it, unless that has failed with openErr.
	gate     *gate.Gate
	webhooks *egress.Router
	openErr  error
	// notes go into the next result.
	notes     []rules.Draft
	standings map[releaseKey]*standing
	order     order
	dangling  []dangling
	// isVoid says that a Baseline must be played more exactly. The attempt goes on only to find all such.
	isVoid bool
	trials []retry.Trial
	// undeployed are the Baselines to leave out, if no other order mends them.
	undeployed map[int]string
	// unrendered names the releases that did not render for want of what cannot be known.
	unrendered []string
}

func (a *attempt) run(ctx context.Context) (_ []*played, err error) {
	if err := a.restoreAll(ctx); err != nil {
		return nil, err
	}
	checked := make([]*played, len(a.plan.Ops))
	// A change can reach an unchanged release that is listed ahead of it.
	for _, isFirst := range []bool{true, false} {
		for _, turn := range a.sequence.Turns(a.plan.Ops) {
			switch op := a.plan.Ops[turn.Op]; {
			case op.Role != plan.Checked:
			case turn.Only != nil && isFirst:
				err = a.begin(ctx, turn)
			case turn.Only == nil && checked[turn.Op] == nil && (isFirst || op.Unchanged):
				checked[turn.Op], err = a.check(ctx, turn.Op)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if a.tryLater() || a.isVoid {
		return nil, errStartAgain
	}
	for index, op := range a.plan.Ops {
		if checked[index] != nil {
			a.withdraw(checked[index])
		}
		if caveat := a.standingOf(op).caveat(op); op.Role == plan.Checked && checked[index] == nil && caveat != "" {
			result := a.plan.Result(index)
			result.Verdict, result.Reason = finding.Skipped, caveat
			checked[index] = &played{op: op, result: result}
		}
	}
	return checked, a.followUp(ctx, checked)
}

// endsAll is true of an error that is not one release's alone.
func (a *attempt) endsAll(ctx context.Context, err error) bool {
	if a.gate != nil && ctx.Err() == nil {
		pool.AwaitEnd(a.gate.Mirror.Lease.Sandbox, err)
	}
	return err != nil && (errors.Is(err, pool.ErrUnfit) || errors.Is(err, errStartAgain) || ctx.Err() != nil ||
		a.openErr != nil || a.gate != nil && a.gate.Mirror.Lease.Err() != nil)
}

// check returns nil for an unchanged release that is not to be judged.
func (a *attempt) check(ctx context.Context, index int) (*played, error) {
	op := a.plan.Ops[index]
	from := a.standingOf(op)
	reach := from.needs.ReachedBy(a.order.changes)
	if op.OutOfReach != "" {
		return a.skip(index), nil
	} else if op.Unchanged && (reach == nil || from.unavailable != nil ||
		from.origin == sketched && a.demandExact(op)) {
		return nil, nil
	}
	a.session.env.Playing(index)
	done, drafts, err := a.playUpTo(ctx, index)
	if a.endsAll(ctx, err) {
		return nil, err
	} else if err != nil {
		done = &played{Evidence: &evidence.Evidence{Release: op.Release}, op: op}
		done.result = a.plan.UncheckedAt(index, err)
		a.order.noteFailure(failure{Supply: ties.SupplyOf(done.Evidence), op: index})
	} else {
		a.conclude(ctx, index, done, drafts)
	}
	if op.Unchanged {
		done.result.ReachedBy = fmt.Sprintf("%s of release %s", evidence.Identify(reach.Object()), reach.Release)
	}
	return done, a.endRelease(ctx)
}

func (a *attempt) endRelease(ctx context.Context) error {
	if a.notes = nil; a.gate == nil {
		return nil
	}
	return a.gate.EndRelease(ctx)
}

// playUpTo performs a Checked operation, after those that lead up to it.
func (a *attempt) playUpTo(ctx context.Context, checked int) (*played, []rules.Draft, error) {
	subject, first := a.plan.Ops[checked], a.plan.LeadUp(checked)
	if from := a.standingOf(subject); subject.Action == plan.Uninstall && from.origin == nowhere {
		return &played{Evidence: &evidence.Evidence{Release: subject.Release}, op: subject}, nil, nil
	} else if _, err := a.chartOf(ctx, subject); err != nil {
		first = checked
	}
	for index := first; ; index++ {
		op := a.plan.Ops[index]
		if note := cmp.Or(a.leftOut[index], op.NotChecked); note != "" {
			draft := rules.NotChecked("%s", note)
			draft.Prominent = a.leftOut[index] != "" || op.Entry != nil
			a.notes = append(a.notes, draft)
		}
		if a.leftOut[index] != "" {
			continue
		}
		done, drafts, err := a.perform(ctx, op)
		if err == nil && op.LeadsUp() && op.Role != plan.Prelude {
			err = a.checkSetup(index, done, drafts)
		}
		if err != nil || index == checked {
			return done, drafts, err
		}
	}
}

// chartOf is nil for an action that needs none.
func (r *rehearsal) chartOf(ctx context.Context, op plan.Op) (*render.Chart, error) {
	if op.Unplayable != "" {
		return nil, errors.New(op.Unplayable)
	} else if !op.NeedsChart() || op.IsBroken() || op.OutOfReach != "" {
		return nil, nil
	}
	return r.deployer.Load(ctx, op.Release)
}

// chartsOf returns those of an operation's charts that load.
func (r *rehearsal) chartsOf(ctx context.Context, op plan.Op) (charts []*render.Chart) {
	if chart, _ := r.chartOf(ctx, op); chart != nil {
		charts = append(charts, chart)
	}
	for _, each := range cmp.Or(op.Sync, &plan.Sync{}).Charts {
		if chart, _ := r.deployer.Load(ctx, each.Release); chart != nil {
			charts = append(charts, chart)
		}
	}
	return charts
}
