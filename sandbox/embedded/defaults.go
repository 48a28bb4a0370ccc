package embedded

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	scheduling "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

// clusterDefaults are the roles and priority classes that kube-apiserver gives a new cluster.
func clusterDefaults() ([]child.Default, error) {
	var list defaultList
	rbac := rbacv1.SchemeGroupVersion
	for _, role := range append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...) {
		list.add(rbac.WithKind("ClusterRole"), &role)
	}
	for _, binding := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		list.add(rbac.WithKind("ClusterRoleBinding"), &binding)
	}
	for _, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			list.add(rbac.WithKind("Role"), &role)
		}
	}
	for _, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			list.add(rbac.WithKind("RoleBinding"), &binding)
		}
	}
	for _, class := range scheduling.SystemPriorityClasses() {
		list.add(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), class)
	}
	return list.items, list.err
}

type defaultList struct {
	items []child.Default
	err   error
}

func (l *defaultList) add(kind schema.GroupVersionKind, typed runtime.Object) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		l.err = fmt.Errorf("encoding a default %s: %w", kind.Kind, err)
		return
	}
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(kind)
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	l.items = append(l.items, child.Default{Resource: resource.GroupResource(), Object: object})
}
