package rehearsal

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/retry"
	"github.com/chartcheck/chartcheck/internal/rehearsal/ties"
	"github.com/chartcheck/chartcheck/render"
)

// restoreAll plays the Baselines.
func (a *attempt) restoreAll(ctx context.Context) (err error) {
	a.undeployed = map[int]string{}
	for _, turn := range a.sequence.Turns(a.plan.Ops) {
		switch {
		case a.plan.Ops[turn.Op].Role != plan.Baseline:
		case turn.Only == nil:
			err = a.restore(ctx, turn.Op)
		case a.leftOut[turn.Op] == "":
			err = a.begin(ctx, turn)
		}
		if err != nil {
			return err
		}
	}
	if a.tryLater() {
		return errStartAgain
	} else if maps.Copy(a.leftOut, a.undeployed); len(a.undeployed) > 0 {
		return errStartAgain
	}
	return nil
}

// restore gives the cluster a release as the base had it, unless the target shows its own.
func (a *attempt) restore(ctx context.Context, index int) error {
	op := a.plan.Ops[index]
	a.session.env.Playing(index)
	if err := a.open(ctx, op); err != nil {
		return err
	}
	s := a.standingOf(op)
	s.base = op.Entry.Base
	if op.OutOfReach != "" {
		s.unavailable = errors.New(op.OutOfReach)
		return nil
	}
	stored, isNamed, err := a.findRecord(ctx, op)
	switch {
	case op.Sync != nil:
		err = a.restoreSync(ctx, index)
	case err != nil && !errors.Is(err, target.ErrUnreadable):
		return err
	case stored != nil:
		s.origin, err = onTarget, nil
		if release, damaged := record.Decode(stored); op.Unchanged && damaged == nil {
			s.needs = a.needsOf(ctx, op, release.Objects())
		}
	case err == nil && a.target.Facts().Kind == target.Live && !op.Unchanged:
		// The cluster is known not to have it, so the real deploy is an install.
	default:
		s.isAssumed = err == nil && a.target.Facts().Kind == target.Live
		err = a.replay(ctx, index, isNamed)
	}
	if err == nil && a.exact.Has(keyOf(op)) {
		err = a.learnOldFaults(ctx, op)
	}
	if a.endsAll(ctx, err) {
		return err
	} else if s.unavailable = err; err != nil && op.Unchanged {
		a.order.noteFailure(failure{Supply: ties.SupplyOf(&evidence.Evidence{Release: op.Release}), op: -1})
	}
	return a.endRelease(ctx)
}

// restoreSync takes a cluster that is not blank to have the base's objects. Only a live one shows them whole.
func (a *attempt) restoreSync(ctx context.Context, index int) error {
	op, kind := a.plan.Ops[index], a.target.Facts().Kind
	if kind != target.Live || op.Unchanged || op.IsBroken() || op.Unplayable != "" {
		return a.replay(ctx, index, kind != target.Blank)
	}
	out, err := a.deployer.Gather(ctx, a.gate.Mirror, op)
	if s := a.standingOf(op); err == nil {
		s.origin = onTarget
		s.remember(out)
	}
	return err
}

// findRecord returns the target's record of the release as it is deployed, or else says whether it has the name of one.
func (a *attempt) findRecord(
	ctx context.Context, op plan.Op,
) (stored *unstructured.Unstructured, isNamed bool, _ error) {
	if op.Sync != nil {
		return nil, false, nil
	}
	query := gate.RecordsOf(op.Release.Options)
	query.LabelSelector += ",status notin (superseded,uninstalled)"
	found, err := target.All(ctx, a.gate.Mirror.State, query)
	if errors.Is(err, target.ErrOnlyMetadata) {
		return nil, true, err
	}
	for _, each := range found {
		if stored == nil || each.GetLabels()["status"] == "deployed" {
			stored = each
		}
	}
	return stored, false, err
}

func (a *attempt) needsOf(ctx context.Context, op plan.Op, objects []*unstructured.Unstructured) *ties.Needs {
	var sources []render.File
	for _, chart := range a.chartsOf(ctx, op) {
		sources = append(sources, chart.Sources...)
	}
	return needsOf(op, objects, sources)
}

func needsOf(op plan.Op, objects []*unstructured.Unstructured, sources []render.File) *ties.Needs {
	needs := ties.NeedsOf(objects, op.Release.Options.Namespace, sources)
	if op.Control != nil && op.Control.Account.Name != "" {
		needs.OnRightsOf(op.Control.Account.Namespace, op.Control.Account.Name)
	}
	return needs
}

// replay installs a Baseline. If the target exists with it, its quotas already count the objects.
func (a *attempt) replay(ctx context.Context, index int, exists bool) error {
	op := a.plan.Ops[index]
	s := a.standingOf(op)
	if s.failure = a.leftOut[index]; s.failure != "" {
		return nil
	} else if op.Unchanged && op.Unplayable == "" && !op.IsBroken() && !a.exact.Has(keyOf(op)) {
		if objects, done, err := a.deployer.Sketch(ctx, a.gate, op, exists); done || err != nil {
			s.origin, s.needs = sketched, a.needsOf(ctx, op, objects)
			trial := retry.Trial{Op: index}
			for _, object := range objects {
				trial.Changes = append(trial.Changes, ties.Change{After: object})
			}
			a.trials = append(a.trials, trial)
			return err
		}
	}
	// It has long been running, so its webhooks' Pods are up.
	op.Release.Options.Wait, a.gate.Mirror.Remaking = true, exists
	done, drafts, err := a.perform(ctx, op)
	if err == nil && exists && op.Sync == nil && done.hasRun && done.Output.Error == "" {
		var dropped bool
		if dropped, err = a.gate.DropOutlived(ctx, op.Release.Options, done.Journal); dropped && err == nil {
			done, drafts, err = a.perform(ctx, op)
		}
	}
	if err != nil {
		return err
	}
	a.noteTrial(index, done, nil)
	s.failure = a.failureOf(done, drafts)
	if s.failure != "" && !exists && !op.Unchanged && len(done.Journal) > 0 && op.Sync == nil {
		// It was never deployed, so the change must not start from what went through.
		if a.undeployed[index] = s.failure; op.Control == nil {
			a.leftOut[index] = s.failure
			return errStartAgain
		}
	}
	if done.hasRun && done.Output.Error == "" {
		s.origin = replayed
		s.remember(done.out)
	}
	if s.forgive(done.Journal); op.Unchanged {
		s.needs = a.needsOf(ctx, op, statedIn(done.Journal))
	}
	if !exists || done.Output.ServerSide && op.Sync == nil {
		return nil
	}
	// The cluster has what it took in before a policy came, and Helm's patch would leave that alone.
	for _, entry := range done.Journal {
		if entry.Phase == render.PhaseManifest && entry.Verb == render.VerbWrite &&
			(entry.HasFault(refusal.Policy) || entry.HasFault(refusal.LimitRange)) {
			err = errors.Join(err, a.gate.Mirror.Supply(ctx, entry.Resource, entry.Sent))
		}
	}
	return err
}

func statedIn(journal []*evidence.Entry) (objects []*unstructured.Unstructured) {
	for _, entry := range journal {
		if !entry.IsOfWaiting() && entry.Phase != render.PhaseRecord && entry.Phase != render.PhaseStored {
			objects = append(objects, entry.Stated)
		}
	}
	return objects
}
