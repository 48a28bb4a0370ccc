package parity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	evaluators "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/chartcheck/chartcheck/sandbox"
)

const controllerName = "kube-controller-manager"

var (
	claims     = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
)

// stuck says why objects will never be ready.
type stuck map[sandbox.Key]error

// Admit finishes a write of the resource: Namespaces get their ServiceAccount, and CRDs are served.
func (c *Cluster) Admit(ctx context.Context, resource schema.GroupResource) error {
	switch resource.Resource {
	case "namespaces":
		return c.addServiceAccounts(ctx)
	case "customresourcedefinitions":
		return c.awaitCRDs(ctx)
	}
	return nil
}

// reconcile does all that the controllers can do for now.
func (c *Cluster) reconcile(ctx context.Context) (stuck, error) {
	waiting := stuck{}
	return waiting, errors.Join(c.countQuotas(ctx), c.bindClaims(ctx, waiting), c.runWorkloads(ctx, waiting))
}

func (c *Cluster) addServiceAccounts(ctx context.Context) error {
	all, err := c.list(ctx, namespaces)
	if err != nil {
		return err
	}
	for _, namespace := range all {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		_, err := c.typed.CoreV1().ServiceAccounts(namespace.GetName()).Create(ctx, account, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) && namespace.GetDeletionTimestamp() == nil {
			return err
		}
	}
	return nil
}

// countQuotas counts Pods and Services anew, with the real controller's evaluators.
func (c *Cluster) countQuotas(ctx context.Context) error {
	core := c.typed.CoreV1()
	quotas, err := core.ResourceQuotas("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, each := range quotas.Items {
		if sandbox.IsInternal(each.Namespace, each.Name) {
			continue
		}
		used, err := c.usage(ctx, each.Namespace)
		if err != nil {
			return err
		}
		each.Status = corev1.ResourceQuotaStatus{Hard: each.Spec.Hard, Used: corev1.ResourceList{}}
		for name := range each.Spec.Hard {
			each.Status.Used[name] = used[name]
		}
		if _, err := core.ResourceQuotas(each.Namespace).UpdateStatus(ctx, &each, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) usage(ctx context.Context, namespace string) (used corev1.ResourceList, err error) {
	running, podErr := c.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	services, serviceErr := c.typed.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err := errors.Join(podErr, serviceErr); err != nil {
		return nil, err
	}
	add := func(more corev1.ResourceList, failure error) {
		used, err = quota.Add(used, more), errors.Join(err, failure)
	}
	for _, pod := range running.Items {
		add(evaluators.PodUsageFunc(&pod, clock.RealClock{}))
	}
	for _, service := range services.Items {
		add(evaluators.NewServiceEvaluator(nil).Usage(&service))
	}
	return used, err
}

// bindClaims binds each claim whose class has a provisioner or a volume.
func (c *Cluster) bindClaims(ctx context.Context, waiting stuck) error {
	all, err := c.typed.CoreV1().PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, claim := range all.Items {
		if claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		class := ptr.Deref(claim.Spec.StorageClassName, "")
		key := sandbox.Key{Resource: claims.GroupResource(), Namespace: claim.Namespace, Name: claim.Name}
		provided, err := c.provides(ctx, class)
		if provided {
			err = c.setStatus(ctx, key, `{"phase": "Bound"}`)
		} else if !isHook(&claim) {
			waiting[key] = fmt.Errorf("nothing provides the storage class %q", class)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) provides(ctx context.Context, class string) (bool, error) {
	volumes, err := c.typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, volume := range volumes.Items {
		if volume.Spec.StorageClassName == class {
			return true, nil
		}
	}
	classes, err := c.typed.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(classes.Items, func(each storagev1.StorageClass) bool { return each.Name == class }), nil
}

func (c *Cluster) setStatus(ctx context.Context, key sandbox.Key, status string) error {
	client := c.dynamic.Resource(key.Resource.WithVersion("v1")).Namespace(key.Namespace)
	patch, options := []byte(`{"status": `+status+`}`), metav1.PatchOptions{FieldManager: controllerName}
	_, err := client.Patch(ctx, key.Name, types.MergePatchType, patch, options, "status")
	return err
}

func isHook(object metav1.Object) bool {
	return object.GetAnnotations()["helm.sh/hook"] != ""
}
