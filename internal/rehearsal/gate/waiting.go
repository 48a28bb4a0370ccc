package gate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/controllers"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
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
	controllers.Rollout
	written *evidence.Entry
	tried   bool
}

func runsToCompletion(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind().GroupKind().String()
	return kind == "Job.batch" || kind == "Pod"
}

// wrote is told of each write and deletion that took effect.
func (w *waiting) wrote(ctx context.Context, entry *evidence.Entry) error {
	old, oldErr := workload.Of(entry.Before)
	updated, err := workload.Of(entry.Stored)
	if err := errors.Join(oldErr, err); err != nil {
		return fmt.Errorf("working out the Pods of %s: %w", refOf(entry.Object), err)
	}
	if old != nil {
		old.Replicas = min(old.Replicas, existingPods(entry.Before))
	}
	if updated != nil {
		w.rollouts = append(w.rollouts, &rollout{
			written: entry,
			// Helm has itself submitted a bare Pod, and a Job that was there has run.
			tried: updated.Controller == "" || updated.Replicas == 0 || old != nil && runsToCompletion(entry.Stored),
			Rollout: controllers.Rollout{
				New: updated, Old: old, Same: workload.SameTemplate(entry.Before, entry.Stored),
				Ends: entry.Phase.IsHook() && runsToCompletion(entry.Stored) || entry.Stored.GetKind() == "CronJob",
			},
		})
	}
	if entry.Verb != render.VerbDelete || entry.Before == nil {
		return nil
	}
	for _, earlier := range w.rollouts {
		earlier.tried = earlier.tried || refOf(earlier.written.Object) == refOf(entry.Object)
	}
	if kind := entry.Before.GetKind(); kind == "Pod" || kind == "CronJob" {
		old = nil
	}
	return w.gate.controllers.Deleted(ctx, refOf(entry.Object), entry.Before, old)
}

// await is Helm's waiting for the objects of these writes.
func (w *waiting) await(ctx context.Context, written []*evidence.Entry) error {
	for _, entry := range written {
		if err := w.checkMayWatch(ctx, entry); err != nil {
			return err
		}
	}
	waited := false
	for _, next := range w.rollouts {
		if !slices.Contains(written, next.written) || !w.helmWaitsFor(next) {
			continue
		}
		// The release's Pods take their quota before a later hook's do.
		for _, earlier := range w.rollouts {
			if next.written.Phase == render.PhasePostHook && earlier.written.Phase == render.PhaseManifest {
				if err := w.start(ctx, earlier, evidence.Postponed); err != nil {
					return err
				}
			}
		}
		if err := w.start(ctx, next, evidence.Refused); err != nil {
			return err
		}
		waited = true
	}
	if waited {
		w.waits++
	}
	return nil
}

func (w *waiting) helmWaitsFor(next *rollout) bool {
	stored := next.written.Stored
	strategy, _, _ := unstructured.NestedString(stored.Object, "spec", "updateStrategy", "type")
	switch kind := stored.GetKind(); {
	case next.written.Phase.IsHook():
		return runsToCompletion(stored)
	case kind == "Job":
		return w.release.Options.WaitForJobs
	case kind == "CronJob", strategy == "OnDelete" && (w.release.Helm == 3 || kind == "StatefulSet"):
		return false
	}
	// The Pods of an unchanged workload are there already.
	return !next.Same || next.New.Replicas > next.Old.Replicas
}

// checkMayWatch asks for the rights that Helm's waiting needs beyond those of its writes.
func (w *waiting) checkMayWatch(ctx context.Context, entry *evidence.Entry) error {
	if entry.Phase.IsHook() && w.release.Helm == 3 && !runsToCompletion(entry.Stored) {
		return nil
	}
	var listed []schema.GroupResource
	if w.release.Helm == 4 || entry.Phase.IsHook() {
		listed = append(listed, entry.Resource.GroupResource())
	}
	switch entry.Resource.GroupResource() {
	case appsv1.Resource("deployments"):
		listed = append(listed, appsv1.Resource("replicasets"))
	case appsv1.Resource("replicasets"), corev1.Resource("replicationcontrollers"):
		listed = append(listed, corev1.Resource("pods"))
	}
	for _, resource := range listed {
		allowed, err := w.gate.User.MayList(ctx, resource, entry.Stated.GetNamespace())
		if err != nil {
			return err
		} else if allowed {
			continue
		}
		text := fmt.Sprintf("user %q cannot list %s", w.gate.User.Username, resource)
		w.gate.append(evidence.Entry{
			Object: entry.Object, Verb: evidence.VerbWatch, Outcome: evidence.Refused, Refusal: text,
			Faults: []refusal.Fault{{Kind: refusal.Denied, Message: text, Subject: resource.String()}},
		})
	}
	return nil
}

func (w *waiting) startAll(ctx context.Context) error {
	for _, next := range w.rollouts {
		if err := w.start(ctx, next, evidence.Tolerated); err != nil {
			return err
		}
	}
	return nil
}

// start submits a workload's Pod unless that is done, and records a refusal with the given outcome.
func (w *waiting) start(ctx context.Context, next *rollout, ifRefused evidence.Outcome) error {
	if next.tried {
		return nil
	}
	entry := evidence.Entry{
		Object: next.written.Object, Verb: evidence.VerbSubmit, Outcome: evidence.Done, Workload: next.New,
	}
	refused, err := w.gate.controllers.Try(ctx, next.Rollout)
	if err == nil {
		entry.Calls, err = w.gate.webhooks.ofController(ctx, next.New)
	}
	if err != nil {
		return err
	}
	if refused != nil {
		switch faults := refusal.Read(refused.Err, refused.Object); faults[0].Kind {
		case refusal.ServerFault:
			return fmt.Errorf("the sandbox failed to judge the Pods of %s: %w", refOf(entry.Object), refused.Err)
		case refusal.AlreadyExists:
			// That is the last thing that the server checks, and controllers choose other names.
		default:
			entry.Outcome, entry.Sent = ifRefused, refused.Object
			entry.Refusal, entry.Faults = refused.Err.Error(), faults
		}
	}
	next.tried = w.gate.append(entry).Outcome != evidence.Postponed
	return nil
}

// existingPods is what a workload's controller has reported, or no bound if it has not.
func existingPods(object *unstructured.Unstructured) int {
	status := func(field string) int {
		value, _, _ := unstructured.NestedInt64(object.Object, "status", field)
		return int(value)
	}
	if object.GetKind() == "Job" {
		return status("active")
	}
	if status("observedGeneration") == 0 || object.GetKind() == "DaemonSet" && status("desiredNumberScheduled") == 0 {
		return math.MaxInt
	}
	return max(status("replicas"), status("currentNumberScheduled"))
}
