package gate

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/chartcheck/chartcheck/internal/cluster/controllers"
	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// waiting has the controllers make the Pods of one operation, each when Helm's waiting would meet it.
type waiting struct {
	gate     *Gate
	release  plan.Release
	rollouts []*rollout
	// waits counts the times that Helm has waited for Pods.
	waits int
}

// rollout is a workload that the operation wrote.
type rollout struct {
	*controllers.Rollout
	written *evidence.Entry
	// over says that the controllers have got as far as they ever will.
	over bool
	// admitted are the submissions that are yet to be recorded, and complete says that no more will follow.
	admitted []controllers.Submission
	complete bool
}

// wait is how Helm waits for the object of an entry.
func (w *waiting) wait(entry *evidence.Entry) workload.Wait {
	options := w.release.Options
	return workload.Wait{
		Legacy: w.release.Helm == 3 || options.LegacyWait, Hook: entry.Phase.IsHook(), Jobs: options.WaitForJobs,
	}
}

// wrote is told of each write and deletion that took effect.
func (w *waiting) wrote(ctx context.Context, entry *evidence.Entry) error {
	work, err := controllers.NewRollout(entry.Before, entry.Stored, w.release.Options.WaitTime())
	if err != nil {
		return fmt.Errorf("working out the Pods of %s: %w", refOf(entry.Object), err)
	} else if work != nil {
		w.rollouts = append(w.rollouts, &rollout{Rollout: work, written: entry})
	}
	if entry.Phase == render.PhaseCRDs && entry.Before == nil {
		// With --wait or without, Helm waits for these.
		return w.checkRights(ctx, entry, w.wait(entry).Look(entry.Resource.GroupResource()))
	} else if entry.Verb != render.VerbDelete {
		return nil
	}
	if wait := w.wait(entry); wait.Hook && wait.Legacy {
		// Helm asks for a hook until it is gone.
		err = w.checkRights(ctx, entry, wait.Look(entry.Resource.GroupResource()))
	}
	if err != nil || entry.Before == nil {
		return err
	}
	for _, earlier := range w.rollouts {
		earlier.over = earlier.over || refOf(earlier.written.Object) == refOf(entry.Object)
	}
	return w.gate.controllers.Deleted(ctx, refOf(entry.Object), entry.Before)
}

// await is Helm's waiting for the objects of these writes.
func (w *waiting) await(ctx context.Context, written []*evidence.Entry) error {
	pending := lists.Filter(w.rollouts, func(next *rollout) bool {
		return slices.Contains(written, next.written) && !w.wait(next.written).Ends(next.New, next.Progress)
	})
	for _, entry := range written {
		runs, _ := workload.Of(entry.Stored) // wrote has read it
		rights := w.wait(entry).Rights(entry.Resource.GroupResource(), runs, len(pending) > 0)
		if err := w.checkRights(ctx, entry, rights...); err != nil {
			return err
		}
		if entry.Stated.GetKind() == "PersistentVolumeClaim" && !entry.Phase.IsHook() {
			w.gate.append(evidence.Entry{Object: entry.Object, Verb: evidence.VerbAwait, Outcome: evidence.Done})
		}
	}
	for _, next := range pending {
		// A DaemonSet may have no node to run on.
		without := workload.Progress{Begun: true, New: next.Progress.New, Old: next.Progress.Old}
		if !w.wait(next.written).Ends(next.New, without) && next.New.Kind != "DaemonSet" {
			w.gate.append(evidence.Entry{Object: next.written.Object, Verb: evidence.VerbAwait, Outcome: evidence.Done})
		}
	}
	if len(pending) == 0 {
		return nil
	} else if err := w.shareQuotas(ctx); err != nil {
		return err
	}
	for _, next := range pending {
		// The Pods of what was written before take their quota first.
		for _, earlier := range w.rollouts[:slices.Index(w.rollouts, next)] {
			if earlier.written.Phase == render.PhaseManifest {
				if err := w.run(ctx, earlier, nil, evidence.Postponed); err != nil {
					return err
				}
			}
		}
		if err := w.run(ctx, next, new(w.wait(next.written)), evidence.Postponed); err != nil {
			return err
		}
	}
	w.waits++
	return nil
}

// checkRights asks for what Helm's waiting needs beyond the rights of its writes.
func (w *waiting) checkRights(ctx context.Context, entry *evidence.Entry, rights ...workload.Right) error {
	for _, right := range rights {
		action := authorizationv1.ResourceAttributes{
			Verb: right.Verb, Group: right.Resource.Group, Resource: right.Resource.Resource,
			Namespace: entry.Stated.GetNamespace(),
		}
		if right.Named {
			action.Name = entry.Stated.GetName()
		}
		allowed, err := w.gate.User.May(ctx, action)
		if err != nil {
			return err
		} else if allowed {
			continue
		}
		text := fmt.Sprintf("user %q cannot %s %s", w.gate.User.Username, right.Verb, right.Resource)
		w.gate.append(evidence.Entry{
			Object: entry.Object, Verb: evidence.VerbWatch, Outcome: evidence.Refused, Refusal: text,
			Faults: []refusal.Fault{
				{Kind: refusal.Denied, Message: text, Subject: right.Verb + " on " + right.Resource.String()},
			},
		})
	}
	return nil
}

// shareQuotas has the controllers try again for as long as one of them gets on, as the quota that
// one workload gives up may be what another lacks.
func (w *waiting) shareQuotas(ctx context.Context) error {
	for moved := true; moved; {
		moved = false
		for _, next := range w.rollouts {
			if next.over || next.written.Phase != render.PhaseManifest ||
				!w.gate.Mirror.HasQuota(next.New.Pod.Namespace) {
				continue
			}
			before := next.Progress
			if _, err := w.advance(ctx, next); err != nil {
				return err
			}
			moved = moved || next.Progress != before
		}
	}
	return nil
}

// advance returns the submission that the workload's controllers do not get past, or nil.
func (w *waiting) advance(ctx context.Context, next *rollout) (*controllers.Submission, error) {
	if next.complete {
		return nil, nil
	}
	if err := w.gate.engines.Refresh(ctx, corev1.Resource("pods")); err != nil {
		return nil, err
	}
	submissions, err := w.gate.controllers.Run(ctx, next.Rollout)
	for _, submission := range submissions {
		if submission.Err != nil {
			return &submission, err
		}
		next.admitted = append(next.admitted, submission)
	}
	next.complete = true
	return nil, err
}

func (w *waiting) runAll(ctx context.Context) error {
	if err := w.shareQuotas(ctx); err != nil {
		return err
	}
	for _, next := range w.rollouts {
		if err := w.run(ctx, next, nil, evidence.Tolerated); err != nil {
			return err
		}
	}
	return nil
}

// run lets the controllers go on with a workload. A refusal has the given outcome, unless it keeps
// the wait, which may be nil, from ending.
func (w *waiting) run(ctx context.Context, next *rollout, wait *workload.Wait, ifRefused evidence.Outcome) error {
	if next.over {
		return nil
	}
	refused, err := w.advance(ctx, next)
	if err != nil {
		return err
	}
	if wait != nil && !wait.Ends(next.New, next.Progress) {
		ifRefused = evidence.Refused
	}
	submissions := next.admitted
	for _, submission := range submissions {
		if err := w.record(next, submission, ifRefused); err != nil {
			return err
		}
	}
	if next.admitted = nil; refused != nil {
		next.over = ifRefused != evidence.Postponed
		return w.record(next, *refused, ifRefused)
	}
	switch next.over = true; {
	case ifRefused == evidence.Refused:
		w.gate.append(evidence.Entry{
			Object: next.written.Object, Verb: evidence.VerbAwait, Outcome: evidence.Refused, Workload: next.New,
			Refusal: "Helm's wait for it would not end", Calls: next.written.Calls,
		})
	case next.New.Kind == "Job" && len(submissions) > 0, next.New.Kind == "Pod" && next.written.Phase.IsHook():
		stored := next.written.Stored
		return w.gate.controllers.Complete(ctx, mirror.RefTo(next.written.Resource, stored), stored, next.Rollout)
	}
	return nil
}

func (w *waiting) record(of *rollout, submission controllers.Submission, ifRefused evidence.Outcome) error {
	entry := evidence.Entry{
		Object: of.written.Object, Verb: evidence.VerbSubmit, Outcome: evidence.Done,
		Workload: of.New, Sent: submission.Object, Calls: w.gate.withWriters(submission.Calls),
	}
	if submission.Err != nil {
		entry.Outcome, entry.Faults = ifRefused, faultsOf(submission.Err, entry.Calls, submission.Object)
		if entry.Refusal = refusalOf(submission.Err, entry.Faults); entry.HasFault(refusal.ServerFault) {
			return fmt.Errorf("the sandbox failed to judge the Pods of %s: %w", refOf(entry.Object), submission.Err)
		}
	}
	w.gate.append(entry)
	return nil
}
