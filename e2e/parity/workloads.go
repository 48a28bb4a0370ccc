package parity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/sandbox"
)

// These annotations say which workload, and which of its templates, a Pod was made for.
const (
	ownerMark    = "parity.test/owner"
	templateMark = "parity.test/template"
)

var workloads = []schema.GroupVersionResource{
	appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	appsv1.SchemeGroupVersion.WithResource("deployments"),
	appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	batchv1.SchemeGroupVersion.WithResource("jobs"),
}

// runWorkloads really creates each workload's Pods, so that admission and quotas judge them. A Pod
// that is admitted is taken to work.
func (c *Cluster) runWorkloads(ctx context.Context, waiting stuck) error {
	var owners []sandbox.Object
	for _, resource := range workloads {
		items, err := c.list(ctx, resource)
		if err != nil {
			return err
		}
		for _, item := range items {
			owners = append(owners, sandbox.Object{Resource: resource.GroupResource(), Unstructured: item})
		}
	}
	owned, err := c.sortPods(ctx, owners)
	if err != nil {
		return err
	}
	// A controller that is refused tries again, by when the others have given up what they will.
	for _, owner := range owners {
		if want, _ := workload.Of(owner.Unstructured); want != nil && want.Replicas == 0 && !want.Paused {
			if err := c.removePods(ctx, owned[string(owner.GetUID())]...); err != nil {
				return err
			}
		}
	}
	for _, owner := range owners {
		if isDone(owner) {
			continue
		}
		refusal, err := c.rollOut(ctx, owner, owned[string(owner.GetUID())])
		switch {
		case err != nil:
		case refusal == nil:
			err = c.markReady(ctx, owner)
		case owner.GetKind() == "Job" && isHook(owner):
			// Helm writes nothing while it waits for a hook, so the Pod would be refused to the end.
			err = c.setStatus(ctx, keyOf(owner), failedJob)
		default:
			waiting[keyOf(owner)] = refusal
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sortPods returns the Pods by their owner's UID. It removes orphans, and runs bare Pods.
func (c *Cluster) sortPods(ctx context.Context, owners []sandbox.Object) (map[string][]metav1.Object, error) {
	all, err := c.list(ctx, pods)
	owned := map[string][]metav1.Object{}
	for _, pod := range all {
		uid := pod.GetAnnotations()[ownerMark]
		isOwner := func(owner sandbox.Object) bool { return string(owner.GetUID()) == uid && !isOver(owner) }
		switch {
		case uid == "" && isHook(pod):
			err = errors.Join(err, c.setStatus(ctx, podKey(pod), `{"phase": "Succeeded"}`))
		case uid == "":
			err = errors.Join(err, c.setStatus(ctx, podKey(pod), readyPod))
		case slices.ContainsFunc(owners, isOwner):
			owned[uid] = append(owned[uid], pod)
		default:
			err = errors.Join(err, c.removePods(ctx, pod))
		}
	}
	return owned, err
}

// rollOut replaces a workload's old Pods, and returns the server's refusal if it cannot finish.
func (c *Cluster) rollOut(ctx context.Context, owner sandbox.Object, existing []metav1.Object) (refusal, err error) {
	want, err := workload.Of(owner.Unstructured)
	if err != nil {
		return nil, err
	}
	template, current := templateHash(owner), 0
	var old []metav1.Object
	for _, pod := range existing {
		if pod.GetAnnotations()[templateMark] == template && current < want.Replicas {
			current++
		} else {
			old = append(old, pod)
		}
	}
	surge := 0
	if !want.Strategy.Recreate && want.Strategy.MaxUnavailable == 0 {
		surge = 1
	}
	for ; current < want.Replicas; current++ {
		// A rollout that must surge keeps one Pod more than the others do.
		spare := max(0, len(old)+current+1-want.Replicas-surge)
		if err := errors.Join(c.removePods(ctx, old[:spare]...), c.Settle(ctx, pods.GroupResource())); err != nil {
			return nil, err
		}
		old = old[spare:]
		pod := want.Pod.DeepCopy()
		pod.Name, pod.GenerateName = "", owner.GetName()+"-"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ownerMark, string(owner.GetUID()))
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, templateMark, template)
		_, err := c.typed.CoreV1().Pods(owner.GetNamespace()).Create(ctx, pod, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return err, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, c.removePods(ctx, old...)
}

func (c *Cluster) removePods(ctx context.Context, gone ...metav1.Object) error {
	for _, pod := range gone {
		if err := errors.Join(c.Remove(ctx, podKey(pod)), c.countQuotas(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func templateHash(owner sandbox.Object) string {
	template, _, _ := unstructured.NestedFieldNoCopy(owner.Object, "spec", "template")
	return fmt.Sprintf("%.5x", sha256.Sum256(fmt.Append(nil, template)))
}

func keyOf(object sandbox.Object) sandbox.Key {
	return sandbox.Key{Resource: object.Resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func podKey(pod metav1.Object) sandbox.Key {
	return sandbox.Key{Resource: corev1.Resource("pods"), Namespace: pod.GetNamespace(), Name: pod.GetName()}
}
