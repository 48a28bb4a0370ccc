// Package controllers does in the sandbox what a cluster's controllers would: it submits the Pods
// of workloads, and keeps the count of quotas.
package controllers

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
)

var (
	pods   = corev1.SchemeGroupVersion.WithResource("pods")
	claims = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
)

// Controllers act in one mirror.
type Controllers struct {
	Mirror *mirror.Mirror
}

// Rollout is what a controller is to do for a workload.
type Rollout struct {
	New *workload.Workload
	// Old is nil for a new workload; Same says that its Pods need not be replaced.
	Old  *workload.Workload
	Same bool
	// Ends says that the Pods end before Helm goes on, as a hook's do.
	Ends bool
}

// Refused is an object that a controller could not create.
type Refused struct {
	Object *unstructured.Unstructured
	Err    error
}

// Submission is a controller's creation of a Pod or a claim.
func Submission(controller string, typed runtime.Object) (mirror.Write, error) {
	resource, kind := pods, "Pod"
	if _, isClaim := typed.(*corev1.PersistentVolumeClaim); isClaim {
		resource, kind = claims, "PersistentVolumeClaim"
	}
	object, err := mirror.Encode(corev1.SchemeGroupVersion.WithKind(kind), typed)
	as := rest.ImpersonationConfig{UserName: controller, Groups: []string{"system:masters"}}
	return mirror.Write{Method: plan.Create, Resource: resource, Object: object, As: as}, err
}

func (c Controllers) try(ctx context.Context, write mirror.Write) (*Refused, error) {
	write.DryRun = true
	answer, err := c.Mirror.Client.Send(ctx, write)
	if err != nil || answer.Err == nil {
		return nil, err
	}
	return &Refused{write.Object, answer.Err}, nil
}

// Try submits the claims and the Pod that the workload's controller would.
func (c Controllers) Try(ctx context.Context, rollout Rollout) (*Refused, error) {
	for _, claim := range rollout.New.Claims {
		if refused, err := c.tryClaims(ctx, claim, rollout); refused != nil || err != nil {
			return refused, err
		}
	}
	pod, err := c.podOf(ctx, rollout.New)
	if err != nil {
		return nil, err
	}
	return c.tryWithinQuota(ctx, pod, rollout)
}

func (c Controllers) podOf(ctx context.Context, runs *workload.Workload) (mirror.Write, error) {
	pod, err := Submission(runs.Controller, runs.Pod)
	if err != nil {
		return pod, err
	}
	return pod, c.ProvideFor(ctx, pod.Object)
}

// tryClaims submits the claims of the new replicas, less those that an earlier one left.
func (c Controllers) tryClaims(ctx context.Context, first *corev1.PersistentVolumeClaim, r Rollout) (*Refused, error) {
	const mostAsked = 100
	claim, err := Submission(r.New.Controller, first)
	if err != nil {
		return nil, err
	}
	before, after := r.replicasBefore(), r.New.Replicas
	stem := strings.TrimRight(first.Name, "0123456789")
	start, _ := strconv.Atoi(first.Name[len(stem):])
	missing := max(after-before, 0)
	for ordinal := min(after, before+mostAsked) - 1; ordinal >= before; ordinal-- {
		ref := mirror.Ref{Resource: claims, Namespace: first.Namespace, Name: stem + strconv.Itoa(start+ordinal)}
		existing, err := c.Mirror.State.Get(ctx, ref)
		if existing != nil {
			missing--
			continue
		}
		if err := c.Mirror.Gaps.Tolerate(err, evidence.GapExisting, ref.String()); err != nil {
			return nil, err
		}
		claim.Object.SetName(ref.Name)
	}
	if missing == 0 {
		return nil, nil
	}
	return c.tryWithinQuota(ctx, claim, Rollout{New: &workload.Workload{Replicas: missing}})
}

func (r Rollout) replicasBefore() int {
	if r.Old == nil {
		return 0
	}
	return r.Old.Replicas
}

// ProvideFor copies a Pod's ServiceAccount, and makes up what cannot be read, so that no Pod is
// refused for what the user may not see.
func (c Controllers) ProvideFor(ctx context.Context, pod *unstructured.Unstructured) error {
	m := c.Mirror
	spec := func(field string) string {
		value, _, _ := unstructured.NestedString(pod.Object, "spec", field)
		return value
	}
	for resource, class := range map[string]*unstructured.Unstructured{
		"priorityclasses": mirror.NewObject("scheduling.k8s.io/v1", "PriorityClass", "", spec("priorityClassName")),
		"runtimeclasses":  mirror.NewObject("node.k8s.io/v1", "RuntimeClass", "", spec("runtimeClassName")),
	} {
		ref := mirror.RefTo(class.GroupVersionKind().GroupVersion().WithResource(resource), class)
		if !ref.IsNameable() || !slices.Contains(m.Base.Unreadable, resource) {
			continue
		}
		existing, err := m.Client.Get(ctx, ref)
		if err == nil && existing == nil {
			err = m.Seed(ctx, ref.Resource, class)
		}
		if err != nil {
			return err
		}
	}
	name := cmp.Or(spec("serviceAccountName"), spec("serviceAccount"), "default")
	account := mirror.NewObject("v1", "ServiceAccount", pod.GetNamespace(), name)
	ref := mirror.RefTo(mirror.ServiceAccounts, account)
	existing, err := m.Fetch(ctx, ref)
	// A controller gives every namespace its default account.
	if err == nil && (existing != nil || name != "default" || !ref.IsNameable()) {
		return nil
	} else if err := m.Gaps.Tolerate(err, evidence.GapState, ref.String()); err != nil {
		return err
	}
	return m.Supply(ctx, ref.Resource, account)
}
