package controllers

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

func (c Controllers) submitAll(ctx context.Context, r *Rollout) (all []Submission, _ error) {
	steps := []func(context.Context, *Rollout) ([]Submission, error){
		c.submitBetween, c.submitClaims, c.submitHeld, c.submitPods,
	}
	for _, step := range steps {
		submitted, err := step(ctx, r)
		if all = append(all, submitted...); err != nil || len(all) > 0 && all[len(all)-1].Err != nil {
			return all, err
		}
	}
	return all, nil
}

func (c Controllers) submitBetween(ctx context.Context, r *Rollout) ([]Submission, error) {
	between := r.New.Between
	if between == nil {
		return nil, nil
	}
	submission, err := newSubmission(between.Controller, between.Object())
	if err != nil {
		return nil, err
	}
	one := series{write: submission.Write, count: 1, transient: r.New.Transient}
	if r.Begun {
		one.count = 0
	}
	_, answer, err := c.create(ctx, one)
	if err != nil {
		return nil, err
	}
	// The Pods are made of what admission has left of it.
	admitted, err := workload.Of(answer.Stored)
	if admitted != nil {
		r.New.Pod = admitted.Pod
	}
	if r.Begun {
		return nil, err
	}
	submission.take(answer)
	r.Begun = answer.Err == nil
	return []Submission{submission}, err
}

// submitClaims submits those of the new replicas, less those that an earlier one left.
func (c Controllers) submitClaims(ctx context.Context, r *Rollout) (all []Submission, _ error) {
	for ; r.claimed < len(r.New.Claims); r.claimed++ {
		claim, missing, err := c.missingClaims(ctx, r, r.New.Claims[r.claimed])
		if err != nil {
			return nil, err
		} else if missing == 0 {
			continue
		}
		_, answer, err := c.create(ctx, series{write: claim.Write, count: missing})
		if err != nil {
			return nil, err
		}
		claim.take(answer)
		if all = append(all, claim); claim.Err != nil {
			break
		}
	}
	return all, nil
}

// missingClaims returns the first that is missing, and their number.
func (c Controllers) missingClaims(
	ctx context.Context, r *Rollout, first *corev1.PersistentVolumeClaim,
) (Submission, int, error) {
	const mostAsked = 100
	claim, err := newSubmission(r.New.Controller, first)
	before, after := r.Progress.New+r.Progress.Old, r.New.Replicas
	stem := strings.TrimRight(first.Name, "0123456789")
	start, _ := strconv.Atoi(first.Name[len(stem):])
	missing := max(after-before, 0)
	for ordinal := min(after, before+mostAsked) - 1; err == nil && ordinal >= before; ordinal-- {
		name := stem + strconv.Itoa(start+ordinal)
		ref := mirror.Ref{Resource: claim.Resource, Namespace: first.Namespace, Name: name}
		var existing *unstructured.Unstructured
		if existing, err = c.Mirror.State.Get(ctx, ref); existing != nil {
			missing, err = missing-1, nil
			continue
		}
		err = c.Mirror.Gaps.Tolerate(err, evidence.GapExisting, ref.String())
		claim.Object.SetName(ref.Name)
	}
	return claim, missing, err
}

// submitHeld submits the Pods that a StatefulSet gains below its partition, which get the old template.
func (c Controllers) submitHeld(ctx context.Context, r *Rollout) ([]Submission, error) {
	if r.held <= r.Progress.Old {
		return nil, nil
	}
	pod, err := c.podOf(ctx, r.Old)
	if err != nil {
		return nil, err
	}
	done, answer, err := c.create(ctx, series{write: pod.Write, count: r.held - r.Progress.Old})
	if err != nil {
		return nil, err
	}
	r.Progress.Old += done
	pod.take(answer)
	return []Submission{pod}, nil
}

// submitPods tries a Pod even where none is to be made now, as the next one would meet the same refusal.
func (c Controllers) submitPods(ctx context.Context, r *Rollout) ([]Submission, error) {
	pod, err := c.podOf(ctx, r.New)
	if err != nil {
		return nil, err
	}
	made := r.Progress.New
	pods := series{
		write: pod.Write, count: r.wanted() - made, ends: r.New.Completions > 0, transient: r.New.Transient,
		replaced: func(done int) int { return r.Progress.Old - r.oldBeside(made+done) },
	}
	// The most is in use where old Pods start to go, or the last of them has gone.
	lastOld := r.New.Replicas - r.New.Strategy.MaxUnavailable - made
	pods.turns = []int{lastOld - r.Progress.Old, lastOld - r.held}
	if r.Old != nil && c.Mirror.HasQuota(r.Old.Pod.Namespace) {
		old, err := c.podOf(ctx, r.Old)
		if pods.old = &old.Write; err != nil {
			return nil, err
		}
	}
	done, answer, err := c.create(ctx, pods)
	if err != nil {
		return nil, err
	}
	r.Progress.New, r.Progress.Old = made+done, r.oldBeside(made+done)
	// A DaemonSet without a node gets its Pod as soon as one joins.
	if r.New.Replicas == 0 && r.New.Kind != "DaemonSet" || r.New.Kind == "Job" && pods.count == 0 {
		return nil, nil
	}
	pod.take(answer)
	return []Submission{pod}, nil
}
