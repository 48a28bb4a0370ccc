package controllers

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

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// usage is what one object takes of each quota in its namespace, by the quota's name.
type usage map[string]corev1.ResourceList

// ledger is a namespace's quotas.
type ledger []corev1.ResourceQuota

func (c Controllers) readLedger(ctx context.Context, namespace string) (ledger, error) {
	var list corev1.ResourceQuotaList
	stored, err := c.Mirror.Client.At(mirror.Ref{Resource: mirror.Quotas, Namespace: namespace}).
		List(ctx, metav1.ListOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.UnstructuredContent(), &list)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's quotas: %w", err)
	}
	return list.Items, nil
}

func (c Controllers) writeLedger(ctx context.Context, book ledger) error {
	for _, each := range book {
		object, err := mirror.Encode(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), &each)
		if err == nil {
			err = c.Mirror.Seed(ctx, mirror.Quotas, object)
		}
		if err != nil {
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
func (c Controllers) measure(ctx context.Context, book ledger, write mirror.Write) (usage, *Refused, error) {
	open := book.plus(0, nil)
	for _, each := range open {
		for name := range each.Status.Hard {
			each.Status.Hard[name] = *resource.NewQuantity(math.MaxInt64/2048, resource.DecimalSI)
			each.Status.Used[name] = resource.Quantity{}
		}
	}
	if err := c.writeLedger(ctx, open); err != nil {
		return nil, nil, err
	}
	answer, err := c.Mirror.Client.Send(ctx, write)
	if err != nil {
		return nil, nil, err
	} else if answer.Err != nil {
		return nil, &Refused{write.Object, answer.Err}, nil
	}
	ref := mirror.RefTo(write.Resource, answer.Stored)
	after, err := c.readLedger(ctx, ref.Namespace)
	taken := usage{}
	for _, each := range after {
		taken[each.Name] = each.Status.Used
	}
	if err == nil && ref.Resource == mirror.Services {
		// Only the API gives a Service's addresses back.
		err = c.Mirror.Client.At(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{})
	}
	return taken, nil, errors.Join(err, c.Mirror.Lease.Remove(ctx, ref.Key()))
}

// tryWithinQuota submits the object at the points of the rollout where the most is in use.
func (c Controllers) tryWithinQuota(ctx context.Context, write mirror.Write, rollout Rollout) (_ *Refused, err error) {
	if !c.Mirror.HasQuota(write.Object.GetNamespace()) {
		return c.try(ctx, write)
	}
	book, err := c.readLedger(ctx, write.Object.GetNamespace())
	if err != nil {
		return nil, err
	}
	final := book
	defer func() { err = errors.Join(err, c.writeLedger(ctx, final)) }()
	newPod, refused, err := c.measure(ctx, book, write)
	if refused != nil || err != nil {
		return refused, err
	}
	var oldPod usage
	before, after := rollout.replicasBefore(), rollout.New.Replicas
	if rollout.Old != nil {
		if oldPod, err = c.measureOld(ctx, book, rollout.Old); err != nil {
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
		if err := c.writeLedger(ctx, peak); err != nil {
			return nil, err
		}
		if refused, err := c.try(ctx, write); refused != nil || err != nil {
			return refused, err
		}
	}
	if !rollout.Ends {
		final = without.plus(after, newPod)
	}
	return nil, nil
}

// measureOld gives nothing for Pods that would be refused, as they are not there to be replaced.
func (c Controllers) measureOld(ctx context.Context, book ledger, old *workload.Workload) (usage, error) {
	pod, err := c.podOf(ctx, old)
	if err != nil {
		return nil, err
	}
	taken, _, err := c.measure(ctx, book, pod)
	return taken, err
}

// Deleted gives back the quota that an object took, and that of its Pods if it ran any.
func (c Controllers) Deleted(
	ctx context.Context, ref mirror.Ref, was *unstructured.Unstructured, ran *workload.Workload,
) error {
	if !c.Mirror.HasQuota(ref.Namespace) || ref.Resource == mirror.Quotas {
		return nil
	}
	book, err := c.readLedger(ctx, ref.Namespace)
	if err != nil {
		return err
	}
	again := was.DeepCopy()
	again.SetResourceVersion("")
	taken, _, err := c.measure(ctx, book, mirror.Write{Method: plan.Create, Resource: ref.Resource, Object: again})
	if book = book.plus(-1, taken); err == nil && ran != nil {
		taken, err = c.measureOld(ctx, book, ran)
		book = book.plus(-ran.Replicas, taken)
	}
	return errors.Join(err, c.writeLedger(ctx, book))
}
