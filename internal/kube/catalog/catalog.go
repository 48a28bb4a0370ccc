// Package catalog is the API that Helm sees: the target's, and what the chart's CRDs have added.
// The sandbox cannot say this itself, as it holds only the CRDs that a run needs.
package catalog

import (
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	version version.Info
	// assumed are --api-versions: they are in .Capabilities, and nothing serves them.
	assumed []string

	mutex sync.RWMutex
	// groups maps a group and a version to resources. Its values are replaced, never changed.
	groups map[string]map[string][]metav1.APIResource
}

// New makes a catalog from discovery.
func New(info version.Info, groups []*metav1.APIGroup, resources []*metav1.APIResourceList, assumed []string) *Catalog {
	c := &Catalog{version: info, assumed: assumed, groups: map[string]map[string][]metav1.APIResource{}}
	for _, group := range groups {
		c.groups[group.Name] = map[string][]metav1.APIResource{}
		for _, served := range group.Versions {
			c.groups[group.Name][served.Version] = nil
		}
	}
	for _, list := range resources {
		if groupVersion, err := schema.ParseGroupVersion(list.GroupVersion); err == nil && c.groups[groupVersion.Group] != nil {
			c.groups[groupVersion.Group][groupVersion.Version] = list.APIResources
		}
	}
	return c
}

// SetCRD makes the catalog serve a CRD as it now is.
func (c *Catalog) SetCRD(definition *apiextensionsv1.CustomResourceDefinition) {
	c.replace(schema.GroupResource{Group: definition.Spec.Group, Resource: definition.Spec.Names.Plural}, crd.Resources(definition))
}

// Remove takes a resource out of every version.
func (c *Catalog) Remove(resource schema.GroupResource) {
	c.replace(resource, nil)
}

func (c *Catalog) replace(resource schema.GroupResource, lists []*metav1.APIResourceList) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	versions := map[string][]metav1.APIResource{}
	for name, resources := range c.groups[resource.Group] {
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
	if c.groups[resource.Group] = versions; len(versions) == 0 {
		delete(c.groups, resource.Group)
	}
}

func (c *Catalog) group(name string) map[string][]metav1.APIResource {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.groups[name]
}

// Groups returns the names of the served groups, in order.
func (c *Catalog) Groups() []string {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return slices.Sorted(maps.Keys(c.groups))
}

// ServesGroup reports whether the group is served at any version.
func (c *Catalog) ServesGroup(name string) bool {
	return c.group(name) != nil
}

// Resources returns a version's resources and subresources, and whether the version is served.
func (c *Catalog) Resources(groupVersion schema.GroupVersion) ([]metav1.APIResource, bool) {
	resources, served := c.group(groupVersion.Group)[groupVersion.Version]
	return resources, served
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
func (c *Catalog) Entries(group string) []Entry {
	versions := c.group(group)
	var entries []Entry
	for _, name := range byPreference(versions) {
		for _, resource := range versions[name] {
			if !strings.Contains(resource.Name, "/") {
				entries = append(entries, Entry{resource, schema.GroupVersionResource{Group: group, Version: name, Resource: resource.Name}})
			}
		}
	}
	return entries
}

// Versions returns a kind's entries, the preferred one first.
func (c *Catalog) Versions(kind schema.GroupKind) []Entry {
	return slices.DeleteFunc(c.Entries(kind.Group), func(e Entry) bool { return e.Kind != kind.Kind })
}

// Find returns the entry that serves a kind at its version.
func (c *Catalog) Find(kind schema.GroupVersionKind) (Entry, bool) {
	for _, entry := range c.Versions(kind.GroupKind()) {
		if entry.Resource.Version == kind.Version {
			return entry, true
		}
	}
	return Entry{}, false
}

// Assumes reports whether --api-versions says that the cluster has the kind.
func (c *Catalog) Assumes(kind schema.GroupVersionKind) bool {
	groupVersion := kind.GroupVersion().String()
	_, served := c.Resources(kind.GroupVersion())
	return slices.Contains(c.assumed, groupVersion+"/"+kind.Kind) || !served && slices.Contains(c.assumed, groupVersion)
}

func byPreference(versions map[string][]metav1.APIResource) []string {
	return slices.SortedFunc(maps.Keys(versions), func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
}
