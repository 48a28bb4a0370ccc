// Package workload works out the Pods that controllers would create, and what objects depend on.
package workload

import (
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Workload is an object that runs Pods.
type Workload struct {
	Kind string
	// Pod is the first Pod, as its controller would create it but with a deterministic name.
	Pod *corev1.Pod
	// Claims are those that a StatefulSet creates for that one Pod.
	Claims []*corev1.PersistentVolumeClaim
	// Controller is the user who creates them. It is empty for a bare Pod.
	Controller string
	// Between must be created before any Pod is. It may be nil.
	Between *Between
	// SpecPath leads to the pod spec in the object.
	SpecPath fieldpath.Path

	// Replicas is how many Pods run at once: none while Paused, and for a DaemonSet one until
	// its nodes are counted.
	Replicas int
	Paused   bool
	// Completions is how many of a Job's Pods must succeed, and 0 for Pods that run on.
	Completions int
	// FixedCompletions is false of a Job that ends with its first success.
	FixedCompletions bool
	// Transient says that a Job's Pods do not stay once they have ended.
	Transient bool
	// TTL is for how many seconds they stay, or nil.
	TTL *int32

	Strategy Strategy
	Census   Census
}

// Between is one of three objects, and the user who creates it.
type Between struct {
	ReplicaSet *appsv1.ReplicaSet
	Job        *batchv1.Job
	Revision   *appsv1.ControllerRevision
	Controller string
}

// Object is the one that is set.
func (b *Between) Object() runtime.Object {
	switch {
	case b.ReplicaSet != nil:
		return b.ReplicaSet
	case b.Job != nil:
		return b.Job
	}
	return b.Revision
}

// Strategy is how Pods of an older template are replaced.
type Strategy struct {
	// Never leaves them until something else deletes them, and Recreate deletes them all first.
	Never, Recreate bool
	// MaxUnavailable is how many replicas a rolling update does without.
	MaxUnavailable int
	// Partition is how many replicas keep the older template.
	Partition int
}

// Census counts the Pods that there are, by the workload's status.
type Census struct {
	// Reported is false if no controller has written the status.
	Reported bool
	// Updated are those of the Running that have the latest template.
	Running, Updated, Ended int
	// Stuck is a Job that has started, and got no Pod.
	Stuck bool
}

// Of returns the workload of a stored object, or nil if its kind runs no Pods.
func Of(stored *unstructured.Unstructured) (*Workload, error) {
	kind := kindOf(stored)
	if kind.specPath == nil {
		return nil, nil
	}
	workload, err := kind.build(stored)
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", stored.GetKind(), stored.GetName(), err)
	}
	workload.Kind, workload.SpecPath = stored.GetKind(), slices.Clone(kind.specPath)
	return workload, nil
}

// podKind is a kind that runs Pods.
type podKind struct {
	specPath fieldpath.Path
	build    func(*unstructured.Unstructured) (*Workload, error)
}

var (
	inTemplate = fieldpath.Keys("spec", "template", "spec")
	podKinds   = map[string]podKind{
		"Pod":                   {fieldpath.Keys("spec"), typed(ofPod)},
		"ReplicationController": {inTemplate, typed(ofReplicationController)},
		"Deployment.apps":       {inTemplate, typed(ofDeployment)},
		"ReplicaSet.apps":       {inTemplate, typed(ofReplicaSet)},
		"StatefulSet.apps":      {inTemplate, typed(ofStatefulSet)},
		"DaemonSet.apps":        {inTemplate, typed(ofDaemonSet)},
		"Job.batch":             {inTemplate, typed(ofJob)},
		"CronJob.batch":         {fieldpath.Keys("spec", "jobTemplate", "spec", "template", "spec"), typed(ofCronJob)},
	}
)

func typed[T any](of func(*T) *Workload) func(*unstructured.Unstructured) (*Workload, error) {
	return func(stored *unstructured.Unstructured) (*Workload, error) {
		var object T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &object); err != nil {
			return nil, err
		}
		return of(&object), nil
	}
}

// kindOf is zero for an object that has no pod spec.
func kindOf(object *unstructured.Unstructured) podKind {
	if object == nil {
		return podKind{}
	}
	return podKinds[object.GroupVersionKind().GroupKind().String()]
}

// SameTemplate reports whether two stored workloads make the same Pods, so that nothing rolls out.
func SameTemplate(a, b *unstructured.Unstructured) bool {
	path := kindOf(a).specPath
	if path == nil || kindOf(b).specPath == nil || a.GetKind() != b.GetKind() {
		return false
	}
	if a.GetKind() != "Pod" {
		path = path[:len(path)-1]
	}
	first, _ := path.Get(a.Object)
	second, _ := path.Get(b.Object)
	return reflect.DeepEqual(first, second)
}
