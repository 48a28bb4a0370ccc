// Package workload works out the Pods that controllers would create, and what objects depend on.
package workload

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Workload is an object that runs Pods.
type Workload struct {
	// Pod is the first Pod, as its controller would create it but with a deterministic name.
	Pod *corev1.Pod
	// Claims are those that a StatefulSet creates for that one Pod.
	Claims []*corev1.PersistentVolumeClaim
	// Replicas is how many Pods run at once. It is 0 when paused or suspended, and otherwise 1 for
	// a DaemonSet or CronJob.
	Replicas int
	// Surge is how many Pods a rollout must add before it can remove an old one.
	Surge int
	// SpecPath leads to the pod spec in the object.
	SpecPath fieldpath.Path
	// Controller is the user who creates the Pod. It is empty for a bare Pod.
	Controller string
}

// Of returns the workload of a stored object, or nil if its kind runs no Pods.
func Of(stored *unstructured.Unstructured) (*Workload, error) {
	path := specPath(stored)
	if path == nil {
		return nil, nil
	}
	workload, err := build(stored)
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", stored.GetKind(), stored.GetName(), err)
	}
	workload.SpecPath = path
	return workload, nil
}

func build(stored *unstructured.Unstructured) (*Workload, error) {
	switch stored.GetKind() {
	case "Deployment":
		return convert(stored, ofDeployment)
	case "ReplicaSet":
		return convert(stored, ofReplicaSet)
	case "ReplicationController":
		return convert(stored, ofReplicationController)
	case "StatefulSet":
		return convert(stored, ofStatefulSet)
	case "DaemonSet":
		return convert(stored, ofDaemonSet)
	case "Job":
		return convert(stored, ofJob)
	case "CronJob":
		return convert(stored, ofCronJob)
	}
	return convert(stored, ofPod)
}

func convert[T any](stored *unstructured.Unstructured, of func(*T) *Workload) (*Workload, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &typed); err != nil {
		return nil, err
	}
	return of(&typed), nil
}

// specPath is nil for a kind that has no pod spec.
func specPath(object *unstructured.Unstructured) fieldpath.Path {
	if object == nil {
		return nil
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		return fieldpath.Keys("spec")
	case "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch",
		"ReplicationController":
		return fieldpath.Keys("spec", "template", "spec")
	case "CronJob.batch":
		return fieldpath.Keys("spec", "jobTemplate", "spec", "template", "spec")
	}
	return nil
}

// SameTemplate reports whether two stored workloads make the same Pods, so that nothing rolls out.
func SameTemplate(a, b *unstructured.Unstructured) bool {
	path := specPath(a)
	if path == nil || specPath(b) == nil || a.GetKind() != b.GetKind() {
		return false
	}
	if a.GetKind() != "Pod" {
		path = path[:len(path)-1]
	}
	first, _ := path.Get(a.Object)
	second, _ := path.Get(b.Object)
	return reflect.DeepEqual(first, second)
}
