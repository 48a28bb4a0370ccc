package embedded

import (
	"strings"

	"github.com/emicklei/go-restful/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	scheduling "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

type defaults []child.Default[runtime.Object]

func (d *defaults) add(kind schema.GroupVersionKind, object runtime.Object) {
	object.GetObjectKind().SetGroupVersionKind(kind)
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	*d = append(*d, child.Default[runtime.Object]{Resource: resource.GroupResource(), Object: object})
}

// clusterDefaults are the roles and priority classes that kube-apiserver gives a new cluster.
func clusterDefaults() (all defaults) {
	rbac := rbacv1.SchemeGroupVersion
	for _, role := range append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...) {
		all.add(rbac.WithKind("ClusterRole"), &role)
	}
	for _, binding := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		all.add(rbac.WithKind("ClusterRoleBinding"), &binding)
	}
	for _, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			all.add(rbac.WithKind("Role"), &role)
		}
	}
	for _, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			all.add(rbac.WithKind("RoleBinding"), &binding)
		}
	}
	for _, class := range scheduling.SystemPriorityClasses() {
		all.add(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), class)
	}
	return all
}

// localAPIs are the APIServices of the built-in APIs, which the server would take a tenth of a second to
// create. Their priorities order only the old form of discovery.
func localAPIs(byPath map[string]*restful.WebService) (all defaults) {
	for path := range byPath {
		root, api, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		served, err := schema.ParseGroupVersion(api)
		isAPI := root == "api" && served.Version != "" || root == "apis" && served.Group != ""
		// The aggregator does not register itself.
		if err != nil || !isAPI || served.Group == registration.GroupName {
			continue
		}
		service := &registration.APIService{Spec: registration.APIServiceSpec{
			Group: served.Group, Version: served.Version, GroupPriorityMinimum: 1, VersionPriority: 1,
		}}
		service.Name = served.Version + "." + served.Group
		helper.SetAPIServiceCondition(service, helper.NewLocalAvailableAPIServiceCondition())
		all.add(registration.SchemeGroupVersion.WithKind("APIService"), service)
	}
	return all
}
