package controllers

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

// Rollout is the controllers' work for a workload that has been written.
type Rollout struct {
	// New is as it was written, and Old as it was before, or nil.
	New, Old *workload.Workload
	workload.Progress

	// held is how many Pods keep an older template for good.
	held int
	// claimed counts the claim templates whose claims are there.
	claimed int
	// same says that the template has not changed, and placed that a DaemonSet's nodes are counted.
	same, placed bool
}

// NewRollout returns nil for an object that runs no Pods. Those that go within the time of a wait are in nobody's way.
func NewRollout(before, stored *unstructured.Unstructured, wait time.Duration) (*Rollout, error) {
	old, oldErr := workload.Of(before)
	updated, err := workload.Of(stored)
	if err := errors.Join(oldErr, err); err != nil || updated == nil {
		return nil, err
	}
	updated.Transient = updated.Transient || updated.TTL != nil && time.Duration(*updated.TTL)*time.Second < wait
	r := &Rollout{New: updated, Old: old, same: workload.SameTemplate(before, stored)}
	r.takeStock()
	return r, nil
}

// census takes all Pods to be there where no controller has said otherwise.
func census(runs *workload.Workload) workload.Census {
	if runs.Census.Reported {
		return runs.Census
	}
	return workload.Census{Running: runs.Replicas, Updated: runs.Replicas}
}

func (r *Rollout) takeStock() {
	r.Progress, r.held = workload.Progress{Begun: r.New.Between == nil}, 0
	if r.Old == nil || r.New.Kind == "CronJob" {
		return
	} else if r.New.Kind == "Job" {
		if r.Old.Replicas > 0 && !r.Old.Census.Stuck {
			// It has run.
			r.Progress.New = r.New.Completions
		}
		return
	}
	pods := census(r.Old)
	if r.Progress.Old = pods.Running; r.same {
		r.Progress.New, r.Progress.Old = pods.Updated, pods.Running-pods.Updated
		r.Begun = r.Begun || pods.Updated > 0 || pods.Running >= r.Old.Replicas && !r.Old.Paused
	}
	if r.held = min(r.New.Strategy.Partition, r.New.Replicas); r.New.Strategy.Never {
		r.held = min(r.Progress.Old, r.New.Replicas)
	} else if r.same {
		r.held = min(r.held, r.Progress.Old)
	}
}

// wanted is how many Pods of the new template there are to be.
func (r *Rollout) wanted() int {
	if r.New.Completions > 0 && r.New.Replicas > 0 {
		return r.New.Completions
	}
	return r.New.Replicas - r.held
}

// oldBeside is how many old Pods are left at the least once that many new ones are ready.
func (r *Rollout) oldBeside(ready int) int {
	strategy := r.New.Strategy
	if strategy.Recreate || ready >= r.wanted() {
		return r.held
	}
	return max(r.held, min(r.Progress.Old, r.New.Replicas-strategy.MaxUnavailable-ready))
}

// Run gets as far as the server lets the controllers, and may be called again to go on. Only the
// last submission can be refused.
func (c Controllers) Run(ctx context.Context, r *Rollout) ([]Submission, error) {
	if r.New.Paused {
		return nil, nil
	} else if r.New.Controller == "" {
		// The deployer has itself submitted a bare Pod.
		r.Progress.New = 1
		return nil, nil
	}
	// Nodes can be many, so they are counted only where their number matters.
	mayLackNodes := r.New.Kind == "DaemonSet"
	if mayLackNodes && (c.Mirror.HasQuota(r.New.Pod.Namespace) || r.New.Strategy.Never) {
		if err := c.place(ctx, r); err != nil {
			return nil, err
		}
		mayLackNodes = false
	}
	all, err := c.submitAll(ctx, r)
	if err != nil || !mayLackNodes || len(all) == 0 || all[len(all)-1].Err == nil {
		return all, err
	} else if err := c.place(ctx, r); err != nil {
		return nil, err
	}
	return c.submitAll(ctx, r)
}

// place gives a DaemonSet its number of replicas, once.
func (c Controllers) place(ctx context.Context, r *Rollout) (err error) {
	if r.placed {
		return nil
	}
	if r.New.Replicas, err = c.countNodes(ctx, r.New); r.Old != nil {
		r.Old.Replicas = r.New.Replicas
	}
	r.placed = true
	r.takeStock()
	return err
}
