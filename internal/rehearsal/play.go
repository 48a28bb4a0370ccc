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

// outcome is what came of an operation, with its preludes.
type outcome struct {
	*evidence.Evidence
	result finding.Result
	// chart and run let the locator render again. There is no run if the chart does not load.
	chart *render.Chart
	run   *render.Run
}

// play returns the outcomes of the Checked operations by their indexes. It starts again where the
// sandbox was unfit, or an optional set-up has failed.
func (r *rehearsal) play(ctx context.Context, p plan.Plan, locates bool) ([]*outcome, error) {
	for {
		outcomes, err := (&pass{rehearsal: r, plan: p, locates: locates}).run(ctx)
		if err = r.session.cause(ctx, err); !errors.Is(err, pool.ErrUnfit) && !errors.Is(err, errLeftOut) {
			return outcomes, err
		}
	}
}

var errLeftOut = errors.New("an optional set-up failed")

// pass is one try at a plan, in a sandbox that is as good as new.
type pass struct {
	*rehearsal
	plan    plan.Plan
	locates bool
	// gate is opened by the first operation that needs it.
	gate *gate.Gate
	// notes go into the next result.
	notes []rules.Draft
}

func (p *pass) run(ctx context.Context) ([]*outcome, error) {
	outcomes := make([]*outcome, len(p.plan.Ops))
	for index, op := range p.plan.Ops {
		_, subjectErr := p.deployer.Load(ctx, p.plan.Subject(index).Release)
		if subjectErr != nil && op.Role != plan.Checked {
			continue
		}
		if note := cmp.Or(p.leftOut[index], op.NotChecked); note != "" {
			p.notes = append(p.notes, rules.NotChecked("%s", note))
		}
		if p.leftOut[index] != "" {
			continue
		}
		done, drafts, err := p.perform(ctx, index)
		switch {
		case err != nil || op.Role == plan.Prelude:
		case op.Role == plan.Checked:
			done.result, outcomes[index] = p.plan.Result(index), done
			p.conclude(ctx, done, drafts)
		default:
			err = p.checkSetup(index, done, drafts)
		}
		if err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// perform runs an operation, and unless it is a prelude gathers its evidence and applies the rules.
func (p *pass) perform(ctx context.Context, index int) (*outcome, []rules.Draft, error) {
	op := p.plan.Ops[index]
	e := &evidence.Evidence{Release: op.Release}
	chart, err := p.deployer.Load(ctx, op.Release)
	if refused, isChartsFault := errors.AsType[*render.LoadError](err); isChartsFault {
		return &outcome{Evidence: e, chart: refused.Chart}, []rules.Draft{rules.LoadFailure(refused)}, nil
	}
	if err := p.open(ctx, op); err != nil {
		return nil, nil, err
	}
	run, err := p.deployer.Run(ctx, p.gate, op, index == len(p.plan.Ops)-1)
	if err != nil || op.Role == plan.Prelude {
		return nil, nil, err
	}

	p.session.env.Progress("checking")
	if e.Journal = p.gate.TakeJournal(); run != nil {
		e.Output = deploy.OutputOf(chart, run)
	}
	if err := probe.Complete(ctx, p.gate.Mirror, e); err != nil {
		return nil, nil, err
	}
	e.Cluster.AssumedAdmin = p.gate.User != nil && p.gate.User.AssumedAdmin
	if op.Role != plan.Checked {
		// What only its waiting would meet does not keep a release from being upgraded.
		e = e.WithoutWaiting()
	}
	return &outcome{Evidence: e, chart: chart, run: run}, judge.Findings(e), nil
}

func (p *pass) open(ctx context.Context, first plan.Op) error {
	if p.gate != nil {
		return nil
	}
	m, err := p.session.openMirror(ctx, p.session.sandboxFor(p.plan.Cluster, p.target), p.target)
	if err != nil {
		return err
	}
	p.server = m.Lease.Server()
	if err := m.Assume(ctx, p.assumed, first.Release.Options.Namespace); err != nil {
		return err
	}
	p.gate, err = gate.New(m, p.plan.Cluster.Rights)
	return err
}

// conclude gives the verdict, and then the lines: the locator needs the cluster as this operation left it.
func (p *pass) conclude(ctx context.Context, done *outcome, drafts []rules.Draft) {
	drafts, p.notes = judge.Decide(&done.result, append(drafts, p.notes...), p.plan.Policy), nil
	if done.run != nil {
		describe(&done.result, done.Evidence, p.plan.Extras)
	}
	if p.locates {
		place(ctx, done.result.Findings, drafts, done, p.plan.Extras.LocateNotes)
	}
}

// checkSetup keeps a fault of the chart to upgrade from off the chart that is being checked.
func (p *pass) checkSetup(index int, done *outcome, drafts []rules.Draft) error {
	name := done.Chart.Name()
	at := slices.IndexFunc(drafts, func(draft rules.Draft) bool { return draft.Severity == finding.Error })
	if at < 0 {
		if done.Output.Upgrade {
			p.notes = append(p.notes, rules.NotChecked(
				"the target has this release, so it was upgraded to %s first; --no-cluster starts from nothing", name))
		}
		return nil
	}
	text := fmt.Sprintf("the upgrade was not rehearsed, because the chart to upgrade from (%s) does not deploy: %s",
		name, drafts[at].Message)
	if p.plan.Ops[index].Role == plan.Setup {
		return fmt.Errorf("%s; --from-values gives it other values", text)
	}
	p.leftOut[index] = text
	return errLeftOut
}
