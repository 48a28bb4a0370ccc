// Package catalog is the API that Helm sees: the target's, and what the chart's CRDs have added.
// The sandbox cannot say this itself, as it holds only the CRDs that a run needs.
package catalog

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// Catalog is plain data, and is replaced and never changed.
type Catalog struct {
	// Served maps a group and a version to resources.
	Served map[string]map[string][]metav1.APIResource
	// Assumed are --api-versions: they are in .Capabilities, and nothing serves them.
	Assumed []string
}

// IsBuiltIn reports whether a group is one of Kubernetes' own.
func IsBuiltIn(group string) bool {
	return group == apiextensionsv1.GroupName || group == "apiregistration.k8s.io" ||
		scheme.Scheme.IsGroupRegistered(group)
}

// New makes a catalog from discovery.
func New(groups []*metav1.APIGroup, resources []*metav1.APIResourceList) Catalog {
	served := map[string]map[string][]metav1.APIResource{}
	for _, group := range groups {
		served[group.Name] = map[string][]metav1.APIResource{}
		for _, each := range group.Versions {
			served[group.Name][each.Version] = nil
		}
	}
	for _, list := range resources {
		if api, err := schema.ParseGroupVersion(list.GroupVersion); err == nil && served[api.Group] != nil {
			served[api.Group][api.Version] = list.APIResources
		}
	}
	return Catalog{Served: served}
}

// Replaced returns a catalog that has a resource at the versions of these lists, and at no other.
func (c Catalog) Replaced(resource schema.GroupResource, lists []*metav1.APIResourceList) Catalog {
	versions := map[string][]metav1.APIResource{}
	for name, resources := range c.Served[resource.Group] {
		others := slices.DeleteFunc(slices.Clone(resources), func(r metav1.APIResource) bool {
			plural, _, _ := strings.Cut(r.Name, "/")
			return plural == resource.Resource
		})
		if len(others) > 0 {
			versions[name] = others
		}
	}
	for _, list := range lists {
		name := strings.TrimPrefix(list.GroupVersion, resource.Group+"/")
		versions[name] = append(versions[name], list.APIResources...)
	}
	c.Served = maps.Clone(c.Served)
	if c.Served[resource.Group] = versions; len(versions) == 0 {
		delete(c.Served, resource.Group)
	}
	return c
}

// Groups returns the names of the served groups, in order.
func (c Catalog) Groups() []string {
	return slices.Sorted(maps.Keys(c.Served))
}

// Resources returns a version's resources and subresources, and whether the version is served.
func (c Catalog) Resources(groupVersion schema.GroupVersion) ([]metav1.APIResource, bool) {
	resources, served := c.Served[groupVersion.Group][groupVersion.Version]
	return resources, served
}

// Serves reports whether a resource, or a subresource, is served at its version.
func (c Catalog) Serves(resource schema.GroupVersionResource) bool {
	resources, _ := c.Resources(resource.GroupVersion())
	return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}

// Entry is a resource at one version.
type Entry struct {
	metav1.APIResource
	Resource schema.GroupVersionResource
}

// APIVersion is what an object of the resource has in its apiVersion field.
func (e Entry) APIVersion() string {
	return e.Resource.GroupVersion().String()
}

// Entries returns a group's resources, the most stable and newest version first.
func (c Catalog) Entries(group string) []Entry {
	var entries []Entry
	for _, name := range c.Preferred(group) {
		for _, resource := range c.Served[group][name] {
			if !strings.Contains(resource.Name, "/") {
				api := schema.GroupVersion{Group: group, Version: name}
				entries = append(entries, Entry{resource, api.WithResource(resource.Name)})
			}
		}
	}
	return entries
}

// Versions returns a kind's entries, the preferred one first.
func (c Catalog) Versions(kind schema.GroupKind) []Entry {
	return slices.DeleteFunc(c.Entries(kind.Group), func(e Entry) bool { return e.Kind != kind.Kind })
}

// Find returns the entry that serves a kind at its version.
func (c Catalog) Find(kind schema.GroupVersionKind) (Entry, bool) {
	for _, entry := range c.Versions(kind.GroupKind()) {
		if entry.Resource.Version == kind.Version {
			return entry, true
		}
	}
	return Entry{}, false
}

// Assumes reports whether --api-versions says that the cluster has the kind.
func (c Catalog) Assumes(kind schema.GroupVersionKind) bool {
	groupVersion := kind.GroupVersion().String()
	_, served := c.Resources(kind.GroupVersion())
	return slices.Contains(c.Assumed, groupVersion+"/"+kind.Kind) ||
		!served && slices.Contains(c.Assumed, groupVersion)
}

// Preferred returns a group's versions, the most stable and newest first.
func (c Catalog) Preferred(group string) []string {
	return slices.SortedFunc(maps.Keys(c.Served[group]), func(a, b string) int {
		return version.CompareKubeAwareVersionStrings(b, a)
	})
}

// Lists returns the catalog as discovery gives it, each group's preferred version first.
func (c Catalog) Lists() (lists []*metav1.APIResourceList) {
	for _, group := range c.Groups() {
		for _, name := range c.Preferred(group) {
			api := schema.GroupVersion{Group: group, Version: name}
			resources, _ := c.Resources(api)
			lists = append(lists, &metav1.APIResourceList{GroupVersion: api.String(), APIResources: resources})
		}
	}
	return lists
}

// APIVersions spells the catalog as .Capabilities.APIVersions does.
func (c Catalog) APIVersions() (all []string) {
	for _, list := range c.Lists() {
		all = append(all, list.GroupVersion)
		for _, resource := range list.APIResources {
			all = append(all, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return append(all, c.Assumed...)
}
