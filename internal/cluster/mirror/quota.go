package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

// withQuotaStatus does what the quota controller would: without a status a quota enforces nothing.
func withQuotaStatus(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	hard, _, _ := unstructured.NestedMap(object.Object, "spec", "hard")
	known, _, _ := unstructured.NestedMap(object.Object, "status", "used")
	used := map[string]any{}
	for name := range hard {
		if used[name] = known[name]; known[name] == nil {
			used[name] = "0"
		}
	}
	object.Object["status"] = map[string]any{"hard": hard, "used": used}
	return object
}

// usage is what one object takes of each quota in its namespace, by the quota's name.
type usage map[string]corev1.ResourceList

// ledger is a namespace's quotas.
type ledger []corev1.ResourceQuota

func (m *Mirror) readLedger(ctx context.Context, namespace string) (ledger, error) {
	var list corev1.ResourceQuotaList
	stored, err := m.client(Ref{Resource: quotas, Namespace: namespace}).List(ctx, metav1.ListOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.UnstructuredContent(), &list)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's quotas: %w", err)
	}
	return list.Items, nil
}

func (m *Mirror) writeLedger(ctx context.Context, book ledger) error {
	for _, each := range book {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&each)
		if err != nil {
			return fmt.Errorf("encoding quota %s: %w", each.Name, err)
		}
		if err := m.seed(ctx, quotas, &unstructured.Unstructured{Object: fields}); err != nil {
			return err
		}
	}
	return nil
}

// plus returns the ledger with that many more objects in it, or fewer.
func (book ledger) plus(count int, each usage) ledger {
	changed := make(ledger, len(book))
	for i := range book {
		changed[i] = *book[i].DeepCopy()
		total := corev1.ResourceList{}
		for name, amount := range each[book[i].Name] {
			amount = amount.DeepCopy()
			amount.Mul(int64(max(count, -count)))
			total[name] = amount
		}
		status := &changed[i].Status
		if total = quota.Mask(total, quota.ResourceNames(status.Hard)); count < 0 {
			status.Used = quota.SubtractWithNonNegativeResult(status.Used, total)
		} else {
			status.Used = quota.Add(status.Used, total)
		}
	}
	return changed
}

// measure has the server say what an object takes, by creating it under quotas that are empty
// and boundless. That way defaults, scopes and overhead count as they really do.
func (m *Mirror) measure(ctx context.Context, book ledger, s submission) (usage, *Refused, error) {
	open := book.plus(0, nil)
	for _, each := range open {
		for name := range each.Status.Hard {
			each.Status.Hard[name], each.Status.Used[name] = *resource.NewQuantity(math.MaxInt64/2048, resource.DecimalSI), resource.Quantity{}
		}
	}
	if err := m.writeLedger(ctx, open); err != nil {
		return nil, nil, err
	}
	trial, err := m.submit(ctx, s.as, Create, s.ref, s.object, nil)
	if err != nil {
		return nil, nil, err
	} else if trial.Err != nil {
		return nil, &Refused{s.object, trial.Err}, nil
	}
	after, err := m.readLedger(ctx, s.ref.Namespace)
	taken := usage{}
	for _, each := range after {
		taken[each.Name] = each.Status.Used
	}
	if err == nil && s.ref.Resource == Services {
		// Only the API gives a Service's addresses back.
		err = m.client(s.ref).Delete(ctx, s.ref.Name, metav1.DeleteOptions{})
	}
	return taken, nil, errors.Join(err, m.Sandbox.Remove(ctx, RefTo(s.ref.Resource, trial.Object).key()))
}

// tryWithinQuota submits the object at the points of the rollout where the most is in use.
func (m *Mirror) tryWithinQuota(ctx context.Context, s submission, rollout Rollout) (refused *Refused, err error) {
	book, err := m.readLedger(ctx, s.ref.Namespace)
	if err != nil {
		return nil, err
	}
	final := book
	defer func() { err = errors.Join(err, m.writeLedger(ctx, final)) }()
	newPod, refused, err := m.measure(ctx, book, s)
	if refused != nil || err != nil {
		return refused, err
	}
	var oldPod usage
	before, after := 0, rollout.New.Replicas
	if rollout.Old != nil {
		before = rollout.Old.Replicas
		if oldPod, err = m.measureOld(ctx, book, rollout.Old); err != nil {
			return nil, err
		}
	}
	without := book.plus(-before, oldPod)
	peaks := []ledger{without.plus(after-1, newPod)}
	if rollout.Same && after <= before {
		peaks = nil
	} else if rollout.New.Surge > 0 && before > 0 && !rollout.Same {
		// No old Pod goes until a new one stands beside it.
		peaks = []ledger{book.plus(min(after-before, 0), oldPod), without.plus(1, oldPod).plus(after-1, newPod)}
	}
	for _, peak := range peaks {
		if err := m.writeLedger(ctx, peak); err != nil {
			return nil, err
		}
		if refused, err := m.try(ctx, s); refused != nil || err != nil {
			return refused, err
		}
	}
	if !rollout.Ends {
		final = without.plus(after, newPod)
	}
	return nil, nil
}

// measureOld gives nothing for Pods that would be refused, as they are not there to be replaced.
func (m *Mirror) measureOld(ctx context.Context, book ledger, old *workload.Workload) (usage, error) {
	pod, err := newSubmission(old.Controller, old.Pod)
	if err == nil {
		err = m.copyPodNeeds(ctx, pod.ref.Namespace, pod.object)
	}
	if err != nil {
		return nil, err
	}
	taken, _, err := m.measure(ctx, book, pod)
	return taken, err
}

// ReleasePods gives back what the Pods of a deleted workload took.
func (m *Mirror) ReleasePods(ctx context.Context, old *workload.Workload) error {
	if !m.withQuota.Has(old.Pod.Namespace) {
		return nil
	}
	book, err := m.readLedger(ctx, old.Pod.Namespace)
	if err != nil {
		return err
	}
	taken, err := m.measureOld(ctx, book, old)
	return errors.Join(err, m.writeLedger(ctx, book.plus(-old.Replicas, taken)))
}

// release gives back what a deleted object took.
func (m *Mirror) release(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	if !m.withQuota.Has(ref.Namespace) || ref.Resource == quotas {
		return nil
	}
	book, err := m.readLedger(ctx, ref.Namespace)
	if err != nil {
		return err
	}
	again := object.DeepCopy()
	again.SetResourceVersion("")
	taken, _, err := m.measure(ctx, book, submission{ref: ref, object: again})
	if err != nil {
		return err
	}
	return m.writeLedger(ctx, book.plus(-1, taken))
}
