package embedded

import (
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	scheduling "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

// clusterDefaults are the roles and priority classes that kube-apiserver gives a new cluster.
func clusterDefaults() (defaults []child.Default[runtime.Object]) {
	add := func(kind schema.GroupVersionKind, object runtime.Object) {
		object.GetObjectKind().SetGroupVersionKind(kind)
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		defaults = append(defaults, child.Default[runtime.Object]{Resource: resource.GroupResource(), Object: object})
	}
	rbac := rbacv1.SchemeGroupVersion
	for _, role := range append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...) {
		add(rbac.WithKind("ClusterRole"), &role)
	}
	for _, binding := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		add(rbac.WithKind("ClusterRoleBinding"), &binding)
	}
	for _, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			add(rbac.WithKind("Role"), &role)
		}
	}
	for _, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			add(rbac.WithKind("RoleBinding"), &binding)
		}
	}
	for _, class := range scheduling.SystemPriorityClasses() {
		add(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), class)
	}
	return defaults
}
