package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/probe"
	"github.com/chartcheck/chartcheck/render"
)

// played is what came of an operation, with its preludes.
type played struct {
	*evidence.Evidence
	result finding.Result
	// chart and run let the locator render again. There is no run if the chart does not load.
	chart *render.Chart
	run   *render.Run
}

// play returns what came of the Checked operations by their indexes. It starts again where the
// sandbox was unfit, or an optional set-up has failed.
func (r *rehearsal) play(ctx context.Context, p plan.Plan, locates bool) ([]*played, error) {
	for {
		checked, err := (&attempt{rehearsal: r, plan: p, locates: locates}).run(ctx)
		if err = r.session.cause(ctx, err); !errors.Is(err, pool.ErrUnfit) && !errors.Is(err, errLeftOut) {
			return checked, err
		}
	}
}

var errLeftOut = errors.New("an optional set-up failed")

// attempt is one try at a plan, in a sandbox that is as good as new.
type attempt struct {
	*rehearsal
	plan    plan.Plan
	locates bool
	// gate is opened by the first operation that needs it.
	gate *gate.Gate
	// notes go into the next result.
	notes []rules.Draft
	// forgiven are the objects that a set-up could not build, and has stored as the policy ignores that.
	forgiven []finding.Object
}

func (a *attempt) run(ctx context.Context) ([]*played, error) {
	checked := make([]*played, len(a.plan.Ops))
	for index, op := range a.plan.Ops {
		_, subjectErr := a.deployer.Load(ctx, a.plan.Subject(index).Release)
		if subjectErr != nil && op.Role != plan.Checked {
			continue
		}
		if note := cmp.Or(a.leftOut[index], op.NotChecked); note != "" {
			draft := rules.NotChecked("%s", note)
			draft.Prominent = a.leftOut[index] != ""
			a.notes = append(a.notes, draft)
		}
		if a.leftOut[index] != "" {
			continue
		}
		done, drafts, err := a.perform(ctx, index)
		switch {
		case err != nil || op.Role == plan.Prelude:
		case op.Role == plan.Checked:
			done.result, checked[index] = a.plan.Result(index), done
			a.conclude(ctx, done, drafts)
		default:
			err = a.checkSetup(index, done, drafts)
		}
		if err != nil {
			return nil, err
		}
	}
	return checked, nil
}

// perform runs an operation, and unless it is a prelude gathers its evidence and applies the rules.
func (a *attempt) perform(ctx context.Context, index int) (*played, []rules.Draft, error) {
	op := a.plan.Ops[index]
	e := &evidence.Evidence{Release: op.Release}
	chart, err := a.deployer.Load(ctx, op.Release)
	if refused, isChartsFault := errors.AsType[*render.LoadError](err); isChartsFault {
		return &played{Evidence: e, chart: refused.Chart}, []rules.Draft{rules.LoadFailure(refused)}, nil
	}
	if err := a.open(ctx, op); err != nil {
		return nil, nil, err
	}
	run, err := a.deployer.Run(ctx, a.gate, op, index == len(a.plan.Ops)-1)
	if err != nil || op.Role == plan.Prelude {
		return nil, nil, err
	}

	a.session.env.Progress("checking")
	if e.Journal = a.gate.TakeJournal(); run != nil {
		e.Output = deploy.OutputOf(chart, run)
	}
	if err := probe.Complete(ctx, a.gate.Mirror, e); err != nil {
		return nil, nil, err
	}
	e.Cluster.AssumedAdmin = a.gate.User != nil && a.gate.User.AssumedAdmin
	if op.Role != plan.Checked {
		// What only its waiting would meet does not keep a release from being upgraded.
		e = e.WithoutWaiting()
	}
	return &played{Evidence: e, chart: chart, run: run}, judge.Findings(e), nil
}

func (a *attempt) open(ctx context.Context, first plan.Op) error {
	if a.gate != nil {
		return nil
	}
	m, err := a.session.openMirror(ctx, a.session.sandboxFor(a.plan.Cluster, a.target), a.target)
	if err != nil {
		return err
	}
	a.server = m.Lease.Server()
	if err := m.Assume(ctx, a.assumed, first.Release.Options.Namespace); err != nil {
		return err
	}
	a.gate, err = gate.New(m, a.plan.Cluster.Rights)
	return err
}

// conclude gives the verdict, and then the lines: the locator needs the cluster as this operation left it.
func (a *attempt) conclude(ctx context.Context, done *played, drafts []rules.Draft) {
	drafts = slices.DeleteFunc(drafts, func(draft rules.Draft) bool {
		entry := draft.Explains
		return entry != nil && entry.Phase == render.PhaseStored && slices.Contains(a.forgiven, entry.ID())
	})
	drafts, a.notes = judge.Decide(&done.result, append(drafts, a.notes...), a.plan.Policy), nil
	if done.run != nil {
		describe(&done.result, done.Evidence, a.plan.Extras, a.session.redactor)
	}
	if a.locates {
		place(ctx, drafts, done, a.plan.Extras.LocateNotes, a.session.redactor)
	}
}

// checkSetup keeps a fault of the chart to upgrade from off the chart that is being checked.
func (a *attempt) checkSetup(index int, done *played, drafts []rules.Draft) error {
	name := done.Chart.Name()
	at := slices.IndexFunc(drafts, func(draft rules.Draft) bool {
		return draft.Severity == finding.Error && !a.plan.Policy.Ignores(draft.Finding)
	})
	if at < 0 {
		for _, entry := range done.Journal {
			if entry.Verb == render.VerbBuild {
				a.forgiven = append(a.forgiven, entry.ID())
			}
		}
		if done.Output.Upgrade {
			a.notes = append(a.notes, rules.NotChecked(
				"the target has this release, so it was upgraded to %s first; --no-cluster starts from nothing", name))
		}
		return nil
	}
	text := fmt.Sprintf("the upgrade was not rehearsed, because the chart to upgrade from (%s) does not deploy: %s",
		name, drafts[at].Message)
	if a.plan.Ops[index].Role == plan.Setup {
		return fmt.Errorf("%s; --from-values gives it other values", text)
	}
	a.leftOut[index] = text
	return errLeftOut
}
