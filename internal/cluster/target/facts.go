package target

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const aggregatorGroup = "apiregistration.k8s.io"

// Resource finds a resource at the most preferred version that serves it.
func (f *Facts) Resource(resource schema.GroupResource) (schema.GroupVersionResource, metav1.APIResource, bool) {
	return f.preferred(resource.Group, func(api metav1.APIResource) bool { return api.Name == resource.Resource })
}

// ResourceFor finds a kind's resource at the most preferred version that serves it.
func (f *Facts) ResourceFor(kind schema.GroupKind) (schema.GroupVersionResource, metav1.APIResource, bool) {
	return f.preferred(kind.Group, func(api metav1.APIResource) bool {
		return api.Kind == kind.Kind && !isSubresource(api)
	})
}

// Serves finds a resource at exactly the given version.
func (f *Facts) Serves(resource schema.GroupVersionResource) (metav1.APIResource, bool) {
	return f.find(resource.GroupVersion(), func(api metav1.APIResource) bool { return api.Name == resource.Resource })
}

// closest finds a kind's resource at that version, or else at the preferred one.
func (f *Facts) closest(kind schema.GroupVersionKind) (schema.GroupVersionResource, metav1.APIResource, bool) {
	resource, api, served := f.ResourceFor(kind.GroupKind())
	exact := kind.GroupVersion().WithResource(resource.Resource)
	if _, found := f.Serves(exact); found {
		return exact, api, true
	}
	return resource, api, served
}

// each visits each resource, but no subresource, at every version that serves it.
func (f *Facts) each(visit func(schema.GroupVersionResource, metav1.APIResource)) {
	for _, list := range f.Resources {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, api := range list.APIResources {
			if !isSubresource(api) {
				visit(groupVersion.WithResource(api.Name), api)
			}
		}
	}
}

// eachPreferred visits each resource once, at its preferred version.
func (f *Facts) eachPreferred(visit func(schema.GroupVersionResource, metav1.APIResource)) {
	f.each(func(resource schema.GroupVersionResource, api metav1.APIResource) {
		if preferred, _, _ := f.Resource(resource.GroupResource()); preferred == resource {
			visit(resource, api)
		}
	})
}

func (f *Facts) preferred(
	groupName string, wanted func(metav1.APIResource) bool,
) (schema.GroupVersionResource, metav1.APIResource, bool) {
	for _, group := range f.Groups {
		if group.Name != groupName {
			continue
		}
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			groupVersion := schema.GroupVersion{Group: groupName, Version: version.Version}
			if api, found := f.find(groupVersion, wanted); found {
				return groupVersion.WithResource(api.Name), api, true
			}
		}
	}
	return schema.GroupVersionResource{}, metav1.APIResource{}, false
}

func (f *Facts) find(
	groupVersion schema.GroupVersion, wanted func(metav1.APIResource) bool,
) (metav1.APIResource, bool) {
	name := groupVersion.String()
	for _, list := range f.Resources {
		if list.GroupVersion != name {
			continue
		}
		if at := slices.IndexFunc(list.APIResources, wanted); at >= 0 {
			return list.APIResources[at], true
		}
	}
	return metav1.APIResource{}, false
}

// readable returns nil for a resource that can have no objects to read with the verb.
func (f *Facts) readable(resource schema.GroupVersionResource, verb string) (*metav1.APIResource, error) {
	if slices.Contains(f.Unavailable, resource.GroupVersion().String()) {
		return nil, fmt.Errorf("%s are %w: the target's %s API does not answer",
			resource.Resource, ErrUnreadable, resource.GroupVersion())
	}
	if api, served := f.Serves(resource); served && !isSubresource(api) && slices.Contains(api.Verbs, verb) {
		return &api, nil
	}
	return nil, nil
}

func isSubresource(api metav1.APIResource) bool {
	return strings.Contains(api.Name, "/")
}

// objectKey sorts as kube-apiserver lists.
func objectKey(namespace, name string) string {
	return namespace + "/" + name
}
