package gate

import (
	"context"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// rollout is a workload that the deploy wrote.
type rollout struct {
	mirror.Rollout
	step *Step
	// waitsBefore is how often Helm had waited when the workload was written.
	waitsBefore int
	tried       bool
}

func runsToCompletion(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	return kind.Group == "batch" && kind.Kind == "Job" || kind.Group == "" && kind.Kind == "Pod"
}

// endRollout gives back the quota of a deleted workload's Pods.
func (o *Observer) endRollout(ctx context.Context, step *Step) error {
	for _, earlier := range o.rollouts {
		earlier.tried = earlier.tried || refOf(earlier.step.Object) == refOf(step.Object)
	}
	if step.Before == nil || step.Before.GetKind() == "Pod" || step.Before.GetKind() == "CronJob" {
		return nil
	}
	old, err := workload.Of(step.Before)
	if err != nil || old == nil {
		return err
	}
	old.Replicas = min(old.Replicas, existingPods(step.Before))
	return o.mirror.ReleasePods(ctx, old)
}

func (o *Observer) noteRollout(ctx context.Context, step *Step) (err error) {
	if step.Verb == render.VerbDelete {
		return o.endRollout(ctx, step)
	}
	next := &rollout{step: step, waitsBefore: o.waits}
	if next.New, err = workload.Of(step.Stored); err == nil && step.Before != nil {
		next.Old, err = workload.Of(step.Before)
		next.Same = workload.SameTemplate(step.Before, step.Stored)
	}
	if err != nil {
		return fmt.Errorf("working out the Pods of %s: %w", refOf(step.Object), err)
	}
	if next.Old != nil {
		next.Old.Replicas = min(next.Old.Replicas, existingPods(step.Before))
	}
	if next.New != nil {
		// Helm has itself submitted a bare Pod, and a Job that was there has run.
		next.tried = next.New.Controller == "" || next.New.Replicas == 0 || step.Before != nil && runsToCompletion(step.Stored)
		next.Ends = step.Phase.IsHook() && runsToCompletion(step.Stored) || step.Stored.GetKind() == "CronJob"
		o.rollouts = append(o.rollouts, next)
	}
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

// checkMayWatch asks for the rights that Helm's waiting needs beyond those of its writes.
func (o *Observer) checkMayWatch(ctx context.Context, step *Step) error {
	if step == nil || !step.Succeeded() || step.Phase.IsHook() && o.evidence.Helm == 3 && !runsToCompletion(step.Stored) {
		return nil
	}
	var listed []schema.GroupResource
	if o.evidence.Helm == 4 || step.Phase.IsHook() {
		listed = append(listed, step.Resource.GroupResource())
	}
	switch step.Resource.GroupResource() {
	case appsv1.Resource("deployments"):
		listed = append(listed, appsv1.Resource("replicasets"))
	case appsv1.Resource("replicasets"), corev1.Resource("replicationcontrollers"):
		listed = append(listed, corev1.Resource("pods"))
	}
	for _, resource := range listed {
		allowed, err := o.mirror.MayList(ctx, resource, step.Stated.GetNamespace())
		if err != nil {
			return err
		}
		if !allowed && !slices.ContainsFunc(o.evidence.Unwatchable, func(u *Unwatchable) bool { return u.Resource == resource }) {
			o.evidence.Unwatchable = append(o.evidence.Unwatchable, &Unwatchable{step, resource})
		}
	}
	return nil
}

// Await submits the Pods that Helm would now wait for.
func (o *Observer) Await(ctx context.Context, steps []*render.Step) error {
	awaited := map[*render.Step]bool{}
	for _, step := range steps {
		awaited[step] = true
		if err := o.checkMayWatch(ctx, o.steps[step]); err != nil {
			return err
		}
	}
	waited := false
	for _, next := range o.rollouts {
		if !awaited[next.step.Step] || !o.helmWaitsFor(next) {
			continue
		}
		waited = true
		if next.step.Phase == render.PhasePostHook {
			if err := o.startAdmittedRollouts(ctx); err != nil {
				return err
			}
		}
		if err := o.tryRollout(ctx, next, true); err != nil {
			return err
		}
	}
	if waited {
		o.waits++
	}
	return nil
}

func (o *Observer) helmWaitsFor(next *rollout) bool {
	stored := next.step.Stored
	strategy, _, _ := unstructured.NestedString(stored.Object, "spec", "updateStrategy", "type")
	switch {
	case next.step.Phase.IsHook():
		return runsToCompletion(stored)
	case stored.GetKind() == "Job":
		return o.evidence.Options.WaitForJobs
	case stored.GetKind() == "CronJob", strategy == "OnDelete" && (o.evidence.Helm == 3 || stored.GetKind() == "StatefulSet"):
		return false
	}
	// The Pods of an unchanged workload are there already.
	return !next.Same || next.New.Replicas > next.Old.Replicas
}

// startAdmittedRollouts lets the release's Pods take their quota before a later hook's do. Those
// that are refused are tried again at the end.
func (o *Observer) startAdmittedRollouts(ctx context.Context) error {
	reported := len(o.evidence.Pods)
	for _, next := range o.rollouts {
		if next.step.Phase != render.PhaseManifest || next.tried {
			continue
		}
		if err := o.tryRollout(ctx, next, false); err != nil {
			return err
		}
		next.tried, o.evidence.Pods = len(o.evidence.Pods) == reported, o.evidence.Pods[:reported]
	}
	return nil
}

// tryRemainingRollouts comes last, as controllers keep trying until all that a Pod needs is there.
func (o *Observer) tryRemainingRollouts(ctx context.Context) error {
	for _, next := range o.rollouts {
		if err := o.tryRollout(ctx, next, false); err != nil {
			return err
		}
	}
	return nil
}

func (o *Observer) tryRollout(ctx context.Context, next *rollout, awaited bool) error {
	if next.tried {
		return nil
	}
	next.tried = true
	refused, err := o.mirror.TryRollout(ctx, next.Rollout)
	if err != nil {
		return err
	}
	menders, err := o.matchPodWebhooks(ctx, next)
	if refused == nil || err != nil {
		return err
	}
	faults := refusal.Read(refused.Err, refused.Object)
	switch faults[0].Kind {
	case refusal.ServerFault:
		return fmt.Errorf("the sandbox failed to judge the Pods of %s: %w", refOf(next.step.Object), refused.Err)
	case refusal.AlreadyExists:
		// That is the last thing that the server checks, and controllers choose other names.
		return nil
	}
	if refused.Object.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Pod") {
		menders = nil
	}
	o.evidence.Pods = append(o.evidence.Pods, &PodRefusal{
		Step: next.step, Workload: next.New, Refused: refused, Faults: faults, Awaited: awaited, Menders: menders,
	})
	return nil
}
