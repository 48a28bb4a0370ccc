package needs

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

type listing struct {
	kind                schema.GroupKind
	namespace, selector string
}

type listed struct {
	objects []*unstructured.Unstructured
	err     error
}

// list returns the cluster's objects that the journal does not touch, as far as they can be read.
func (s *survey) list(ctx context.Context, scope listing) ([]*unstructured.Unstructured, error) {
	answer, isAsked := s.listed[scope]
	if served := s.mirror.CRDs.APIs().Versions(scope.kind); !isAsked && len(served) > 0 {
		query := target.Query{Resource: served[0].Resource, Namespace: scope.namespace, LabelSelector: scope.selector}
		answer.err = s.mirror.State.List(ctx, query, func(object *unstructured.Unstructured) error {
			if s.touches[workload.TargetOf(object)] == nil {
				answer.objects = append(answer.objects, object)
			}
			return nil
		})
		s.listed[scope] = answer
	}
	return answer.objects, answer.err
}

// ownAt returns those that it does touch, as they are at that moment.
func (s *survey) ownAt(ctx context.Context, scope listing, moment int) (objects []*unstructured.Unstructured) {
	for index, entry := range s.journal {
		name := workload.TargetOf(entry.Stated)
		if name.GroupKind() == scope.kind && name.Namespace == scope.namespace && !entry.IsOfWaiting() &&
			s.touches[name][0] == index {
			// What could not be read before the journal wrote it is left out.
			if object, _ := s.at(ctx, name, moment); object != nil {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// neighbours returns the workloads and Pods of a namespace that are not the deploy's. The selector narrows the Pods.
func (s *survey) neighbours(ctx context.Context, namespace, selector string) (all []*workload.Workload, err error) {
	for _, scope := range []listing{
		{schema.GroupKind{Kind: "Pod"}, namespace, selector},
		{schema.GroupKind{Group: "apps", Kind: "Deployment"}, namespace, ""},
		{schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, namespace, ""},
		{schema.GroupKind{Group: "apps", Kind: "DaemonSet"}, namespace, ""},
	} {
		objects, listErr := s.list(ctx, scope)
		if listErr != nil && !isUnreadable(listErr) {
			return nil, listErr
		}
		err = cmp.Or(err, listErr)
		for _, object := range objects {
			if runs, _ := workload.Of(object); runs != nil && s.touches[controllerOf(object)] == nil {
				all = append(all, runs)
			}
		}
	}
	return all, err
}

// controllerOf names the workload of a Pod, without asking for the ReplicaSet in between. It is empty if there is none.
func controllerOf(pod *unstructured.Unstructured) workload.Target {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return workload.Target{}
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	name, isOfDeployment := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()["pod-template-hash"])
	if isOfDeployment {
		kind.Kind = "Deployment"
	}
	return workload.Target{Group: kind.Group, Kind: kind.Kind, Namespace: pod.GetNamespace(), Name: name}
}
