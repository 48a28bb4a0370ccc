package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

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

// submission is an object that a controller creates.
type submission struct {
	ref    Ref
	object *unstructured.Unstructured
	as     rest.ImpersonationConfig
}

func newSubmission(controller string, typed runtime.Object) (submission, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return submission{}, fmt.Errorf("encoding a workload's Pod: %w", err)
	}
	object, resource, kind := &unstructured.Unstructured{Object: fields}, pods, "Pod"
	if _, isClaim := typed.(*corev1.PersistentVolumeClaim); isClaim {
		resource, kind = claims, "PersistentVolumeClaim"
	}
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	return submission{RefTo(resource, object), object, rest.ImpersonationConfig{UserName: controller, Groups: []string{"system:masters"}}}, nil
}

func (m *Mirror) try(ctx context.Context, s submission) (*Refused, error) {
	trial, err := m.submit(ctx, s.as, Create, s.ref, s.object, []string{metav1.DryRunAll})
	if err != nil || trial.Err == nil {
		return nil, err
	}
	return &Refused{s.object, trial.Err}, nil
}

// TryRollout submits the claims and the Pod that the workload's controller would.
func (m *Mirror) TryRollout(ctx context.Context, rollout Rollout) (*Refused, error) {
	before := 0
	if rollout.Old != nil {
		before = rollout.Old.Replicas
	}
	for _, claim := range rollout.New.Claims {
		s, err := newSubmission(rollout.New.Controller, claim)
		if err != nil {
			return nil, err
		}
		if refused, err := m.tryClaims(ctx, s, before, rollout.New.Replicas); refused != nil || err != nil {
			return refused, err
		}
	}
	s, err := newSubmission(rollout.New.Controller, rollout.New.Pod)
	if err == nil {
		err = m.copyPodNeeds(ctx, s.ref.Namespace, s.object)
	}
	if err != nil {
		return nil, err
	}
	if !m.withQuota.Has(s.ref.Namespace) {
		return m.try(ctx, s)
	}
	return m.tryWithinQuota(ctx, s, rollout)
}

// tryClaims submits the claims of the new replicas, less those that an earlier one left.
func (m *Mirror) tryClaims(ctx context.Context, s submission, before, after int) (*Refused, error) {
	const mostAsked = 100
	stem := strings.TrimRight(s.ref.Name, "0123456789")
	start, _ := strconv.Atoi(s.ref.Name[len(stem):])
	missing := max(after-before, 0)
	for ordinal := min(after, before+mostAsked) - 1; ordinal >= before; ordinal-- {
		ref := Ref{claims, s.ref.Namespace, stem + strconv.Itoa(start+ordinal)}
		existing, err := m.Get(ctx, ref)
		if existing != nil {
			missing--
			continue
		}
		if err := m.tolerate(err, GapExisting, ref.String()); err != nil {
			return nil, err
		}
		s.ref = ref
		s.object.SetName(ref.Name)
	}
	switch {
	case missing == 0:
		return nil, nil
	case !m.withQuota.Has(s.ref.Namespace):
		return m.try(ctx, s)
	}
	return m.tryWithinQuota(ctx, s, Rollout{New: &workload.Workload{Replicas: missing}})
}

// copyPodNeeds copies a Pod's ServiceAccount, and makes up what cannot be read, so that no Pod
// is refused for what the user may not see.
func (m *Mirror) copyPodNeeds(ctx context.Context, namespace string, pod *unstructured.Unstructured) error {
	spec := func(field string) string {
		value, _, _ := unstructured.NestedString(pod.Object, "spec", field)
		return value
	}
	if name := spec("priorityClassName"); name != "" && slices.Contains(m.base.unreadable, "priorityclasses") {
		if err := m.standIn(ctx, "scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", name); err != nil {
			return err
		}
	}
	if name := spec("runtimeClassName"); name != "" && slices.Contains(m.base.unreadable, "runtimeclasses") {
		if err := m.standIn(ctx, "node.k8s.io/v1", "RuntimeClass", "runtimeclasses", name); err != nil {
			return err
		}
	}
	account := Ref{serviceAccounts, namespace, cmp.Or(spec("serviceAccountName"), spec("serviceAccount"), "default")}
	if !account.isNameable() {
		return nil
	}
	object, err := m.Get(ctx, account)
	// A controller gives every namespace its default account.
	if err != nil || object == nil && account.Name == "default" {
		if err := m.tolerate(err, GapState, account.String()); err != nil {
			return err
		}
		return m.supply(ctx, serviceAccounts, newObject("v1", "ServiceAccount", namespace, account.Name))
	}
	return m.keep(ctx, account, object)
}

func (m *Mirror) standIn(ctx context.Context, apiVersion, kind, resource, name string) error {
	object := newObject(apiVersion, kind, "", name)
	ref := RefTo(object.GroupVersionKind().GroupVersion().WithResource(resource), object)
	if !ref.isNameable() {
		return nil
	}
	if existing, err := m.Stored(ctx, ref); err != nil || existing != nil {
		return err
	}
	return m.seed(ctx, ref.Resource, object)
}
