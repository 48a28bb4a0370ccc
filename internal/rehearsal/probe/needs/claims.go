package needs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

const claimKind = "PersistentVolumeClaim"

// findHeldClaims is for the finalizer that keeps a claim for as long as a scheduled Pod names it.
func (s *survey) findHeldClaims(ctx context.Context) error {
	for index, entry := range s.journal {
		claim := workload.TargetOf(entry.Stated)
		if claim.Kind != claimKind || !entry.Phase.IsHook() || !entry.Did(render.VerbDelete) || entry.Before == nil {
			continue
		}
		holder, err := s.holderOf(ctx, claim, index)
		if err != nil {
			return err
		} else if holder == nil {
			continue
		}
		name := workload.TargetOf(holder)
		freeing := action{[]string{"delete", "update", "patch"}, []schema.GroupKind{name.GroupKind()}, name}
		if hook, _, err := s.whoMay(ctx, s.hooksBefore(index), freeing); err != nil {
			return err
		} else if hook == nil {
			s.e.Needs.Held = append(s.e.Needs.Held, evidence.HeldClaim{Entry: index, Holder: evidence.Identify(holder)})
		}
	}
	return nil
}

// holderOf returns a workload, or a Pod that has none in the release, or nil.
func (s *survey) holderOf(ctx context.Context, claim workload.Target, moment int) (*unstructured.Unstructured, error) {
	for _, runs := range s.running {
		object, _ := s.at(ctx, workload.TargetOf(s.journal[runs.entry].Stated), moment) // It may be unknown.
		then, _ := workload.Of(object)
		if then == nil || !then.Mounts(claim) || then.Replicas == 0 || then.TTL != nil || then.Transient {
			continue
		}
		// One that the plan has made has no status, and is taken to run.
		ready, _, _ := unstructured.NestedInt64(object.Object, "status", "readyReplicas")
		if ready > 0 || runs.entry < moment || !then.Census.Reported {
			return object, nil
		}
	}
	pods, err := s.list(ctx, listing{kind: schema.GroupKind{Kind: "Pod"}, namespace: claim.Namespace})
	if err != nil && !isUnreadable(err) {
		return nil, err
	}
	for _, pod := range pods {
		runs, _ := workload.Of(pod)
		if runs == nil || !runs.Mounts(claim) || runs.Pod.Spec.NodeName == "" || pod.GetDeletionTimestamp() != nil {
			continue
		}
		// A Job's Pods may be about to go.
		if owner := controllerOf(pod); s.touches[owner] == nil && owner.Kind != "Job" {
			return pod, nil
		} else if object, _ := s.at(ctx, owner, moment); object != nil && s.touches[owner] != nil {
			return object, nil
		}
	}
	return nil, nil
}

func (s *survey) findIdleClaims(ctx context.Context) error {
	for _, index := range s.writes {
		entry := s.journal[index]
		moment, isAwaited := s.awaits[entry.Object]
		if !isAwaited || entry.Stored.GetKind() != claimKind {
			continue
		}
		idle, err := s.idleClaim(ctx, index, moment)
		if err != nil && !isUnreadable(err) {
			return err
		} else if err != nil {
			s.e.Needs.Unread = append(s.e.Needs.Unread, "what binds "+entry.ID().String())
		} else if idle != nil {
			s.e.Needs.Idle = append(s.e.Needs.Idle, *idle)
		}
	}
	return nil
}

func (s *survey) idleClaim(ctx context.Context, index, moment int) (*evidence.IdleClaim, error) {
	claim, name := fields.As[corev1.PersistentVolumeClaim](s.journal[index].Stored),
		workload.TargetOf(s.journal[index].Stored)
	if claim.Spec.StorageClassName == nil || claim.Spec.VolumeName != "" || claim.Status.Phase == corev1.ClaimBound ||
		claim.Annotations["volume.kubernetes.io/selected-node"] != "" {
		return nil, nil
	}
	idle := &evidence.IdleClaim{Entry: index, Class: *claim.Spec.StorageClassName}
	class, err := s.at(ctx, workload.Target{Group: storagev1.GroupName, Kind: "StorageClass", Name: idle.Class}, moment)
	if err != nil || class == nil ||
		class.Object["volumeBindingMode"] != string(storagev1.VolumeBindingWaitForFirstConsumer) {
		return nil, err
	}
	for _, runs := range s.running {
		entry := s.journal[runs.entry]
		if runs.entry > moment || runs.Replicas == 0 || !runs.Mounts(name) {
			continue
		} else if runs.Kind != "CronJob" {
			return nil, nil
		}
		// Within ten times the wait, a run comes in time often enough to be seen.
		const oftenEnough = 10
		wait, gap := s.e.Options.WaitTime(), longestGap(entry.Stored)
		if gap <= wait {
			return nil, nil
		}
		idle.CronJob, idle.MayRun = entry.ID().String(), idle.MayRun || gap <= oftenEnough*wait
	}
	if isUsed, err := s.isUsedElsewhere(ctx, name, moment); isUsed || err != nil {
		return nil, err
	}
	return idle, nil
}

// isUsedElsewhere is true where another's Pod may bind the claim, or a volume is reserved for it.
func (s *survey) isUsedElsewhere(ctx context.Context, claim workload.Target, moment int) (bool, error) {
	asker, bystander := s.askers(evidence.Lack{Reference: workload.Reference{Target: claim}}, moment)
	if asker != nil || bystander != nil {
		return true, nil
	}
	others, err := s.neighbours(ctx, claim.Namespace, "")
	if slices.ContainsFunc(others, func(runs *workload.Workload) bool { return runs.Mounts(claim) }) {
		return true, nil
	}
	scope := listing{kind: schema.GroupKind{Kind: "PersistentVolume"}}
	volumes, volumesErr := s.list(ctx, scope)
	isReserved := slices.ContainsFunc(append(s.ownAt(ctx, scope, moment), volumes...),
		func(volume *unstructured.Unstructured) bool {
			reserved := fields.As[corev1.PersistentVolume](volume).Spec.ClaimRef
			return reserved != nil && reserved.Namespace == claim.Namespace && reserved.Name == claim.Name
		})
	// Nothing that was there before is waiting for a claim that is new.
	if err = cmp.Or(err, volumesErr); isUnreadable(err) && s.journal[s.touches[claim][0]].Before == nil {
		err = nil
	}
	return isReserved, err
}

// longestGap is the time between runs of a CronJob. It starts from a fixed day, so that a verdict does not go by
// the hour.
func longestGap(cronJob *unstructured.Unstructured) (longest time.Duration) {
	const runs = 2000
	text, _, _ := unstructured.NestedString(cronJob.Object, "spec", "schedule")
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return 0
	}
	last := schedule.Next(time.Unix(0, 0).UTC())
	for range runs {
		next := schedule.Next(last)
		longest, last = max(longest, next.Sub(last).Abs()), next
	}
	return longest
}
