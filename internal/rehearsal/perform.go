package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/chartcheck/chartcheck/internal/cluster/companion"
	"github.com/chartcheck/chartcheck/internal/cluster/egress"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/probe"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// perform runs an operation, and unless it is a prelude gathers its evidence and applies the rules.
func (a *attempt) perform(ctx context.Context, op plan.Op) (*played, []rules.Draft, error) {
	done := &played{Evidence: &evidence.Evidence{Release: op.Release}, op: op}
	if op.IsBroken() {
		return done, rules.Read(op.Findings), nil
	}
	_, err := a.chartOf(ctx, op)
	if err == nil {
		done.op, err = a.ready(ctx, op)
	}
	if err == nil {
		from := a.standingOf(op)
		so := from.begun
		from.begun, done.hasRun = begun{}, true
		a.gate.Resume(so.journal)
		turn := deploy.Turn{Done: so.objects, Earlier: from.objects, HasLetGo: a.hasLetGo, IsFinal: a.isFinal(op)}
		if done.out, err = a.deployer.Run(ctx, a.gate, done.op, turn); done.out != nil {
			if done.out.With(so.made); op.Role == plan.Checked {
				from.applied = done.out.Applied
			}
		}
	}
	if refused, isChartsFault := errors.AsType[*render.LoadError](err); isChartsFault {
		done.chart, done.hasRun = refused.Chart, false
		return done, append(rules.Read(op.Findings), rules.LoadFailure(refused)), nil
	} else if err != nil || op.Role == plan.Prelude {
		return nil, nil, err
	}
	a.progress("checking")
	if err := a.gather(ctx, done); err != nil {
		return nil, nil, err
	}
	drafts := judge.Findings(done.Evidence)
	if a.borrow(ctx, done, drafts) {
		return nil, nil, errStartAgain
	}
	done.isStuck = isStuck(done, drafts)
	if a.doubt(ctx, done, drafts); done.out.Withheld != "" {
		drafts = append(drafts, rules.NotChecked("%s", done.out.Withheld).Prominently())
	}
	return done, append(drafts, rules.Read(op.Findings)...), nil
}

// ready opens the gate for an operation, and returns that as its deployer would now run it.
func (a *attempt) ready(ctx context.Context, op plan.Op) (plan.Op, error) {
	if err := a.open(ctx, op); err != nil {
		return op, err
	}
	// An unchanged release is set up only to learn its faults.
	a.webhooks.Waive(op.LeadsUp() && op.Role != plan.Prelude && !op.Unchanged || a.gate.Mirror.Remaking)
	if op.Action != plan.Deploy || op.Control == nil || op.Control.Upgrade == nil {
		return op, nil
	}
	last, err := a.gate.LastRecord(ctx, op.Release.Options)
	if last != nil {
		op.Release = op.Control.Upgrade.Of(op.Release, last.ApplyMethod == "ssa")
	}
	return op, err
}

// gather completes the evidence of an operation that has run.
func (a *attempt) gather(ctx context.Context, done *played) (err error) {
	op, e := done.op, done.Evidence
	e.Release, e.Journal, e.Listed = op.Release, a.gate.TakeJournal(), op.Entry != nil
	e.Output, done.chart, done.run = done.out.Output(op, e.Journal), done.out.Main.Chart, done.out.Main.Run
	if op.Action != plan.Deploy {
		e.Action = op.Action
	}
	// A later release of a list may bring the webhook.
	if op.Role == plan.Checked && keyOf(op) == keyOf(a.plan.Ops[len(a.plan.Ops)-1]) {
		a.webhooks.NoteUnusedNames()
	}
	if err := probe.Complete(ctx, a.gate.Mirror, e); err != nil {
		return err
	}
	e.Cluster.AssumedAdmin, e.Cluster.Lenders = a.gate.User != nil && a.gate.User.AssumedAdmin, a.assumed.lenders
	if op.Role == plan.Checked || op.Unchanged && op.Role != plan.Baseline {
		others := sync.OnceValue(func() []*render.Chart { return a.checkedCharts(ctx) })
		err = probe.Consequences(ctx, a.gate.Mirror, e, done.out, others)
	}
	if op.Role != plan.Checked && err == nil {
		err = a.gate.Age(ctx, e.Journal)
	}
	if op.Role != plan.Checked && !op.Unchanged {
		// What only its waiting would meet does not keep a release from being upgraded.
		done.Evidence = e.WithoutWaiting()
	}
	return err
}

// checkedCharts are those of the plan's releases that load.
func (a *attempt) checkedCharts(ctx context.Context) (charts []*render.Chart) {
	for _, op := range a.plan.Ops {
		if op.Role == plan.Checked {
			charts = append(charts, a.chartsOf(ctx, op)...)
		}
	}
	return charts
}

// hasLetGo is true of an owner that the plan deploys anew and that has not written an object, or not yet.
// If it still does, that meets the same conflict.
func (a *attempt) hasLetGo(owner, object finding.Object) bool {
	return slices.ContainsFunc(a.plan.Ops, func(op plan.Op) bool {
		return op.Role == plan.Checked && !op.Unchanged && op.Sync != nil && op.Sync.Owner == owner &&
			!a.standingOf(op).applied.Has(object)
	})
}

// isFinal is true of a Checked operation if no other can deploy its release after it.
func (a *attempt) isFinal(op plan.Op) bool {
	isNamesake := func(other plan.Op) bool { return other.Role == plan.Checked && keyOf(other) == keyOf(op) }
	return op.Role == plan.Checked && len(lists.Filter(a.plan.Ops, isNamesake)) == 1
}

func (a *attempt) open(ctx context.Context, first plan.Op) (err error) {
	if a.gate != nil {
		return nil
	}
	defer func() { a.openErr = err }()
	need := a.session.sandboxFor(a.plan.Cluster, a.target)
	need.IsVariant, need.Progress = a.isVariant, a.progress
	m, err := a.session.openMirror(ctx, need, a.target)
	if err != nil {
		return err
	}
	a.server, a.version = m.Lease.Server(), m.Lease.Version.GitVersion
	namespace := first.Release.Options.Namespace
	if first.Entry != nil {
		// No release of a list is the one that the objects are meant for.
		namespace = m.Facts().Namespace
	}
	for _, path := range a.assumed.empty {
		m.Gaps.Add(evidence.GapEmpty, path)
	}
	if a.webhooks, err = egress.New(m, a.plan.Cluster.Webhooks); err != nil {
		return err
	}
	err = m.Assume(ctx, a.assumed.manifests, namespace)
	for _, name := range a.plan.Cluster.Namespaces {
		err = cmp.Or(err, m.SupplyNamespace(ctx, name))
	}
	if err != nil {
		return err
	}
	distrusts := slices.ContainsFunc(a.plan.Ops, func(op plan.Op) bool { return op.Release.NoLookup })
	engines, err := companion.Open(ctx, m, a.session.companion, distrusts)
	if err == nil {
		err = a.webhooks.Open(ctx, engines)
	}
	if err == nil {
		a.gate = gate.New(m, a.plan.Cluster.Rights, engines)
	}
	return err
}
