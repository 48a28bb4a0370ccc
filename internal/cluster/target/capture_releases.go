package target

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/record"
)

// saveCustomResources takes every namespace's, since a change to a CRD reaches them all.
func (c *capture) saveCustomResources(ctx context.Context) error {
	var queries []Query
	c.facts.eachPreferred(func(resource schema.GroupVersionResource, _ metav1.APIResource) {
		if c.haul.definition(resource.GroupResource()) != nil {
			queries = append(queries, Query{Resource: c.storedVersion(resource)})
		}
	})
	return inParallel(ctx, queries, c.saveList)
}

// storedVersion spares the target a conversion where it can.
func (c *capture) storedVersion(resource schema.GroupVersionResource) schema.GroupVersionResource {
	crd := c.haul.definition(resource.GroupResource())
	if crd == nil {
		return resource
	}
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, item := range versions {
		version, _ := item.(map[string]any)
		name, _ := version["name"].(string)
		stored := resource.GroupResource().WithVersion(name)
		if _, served := c.facts.Serves(stored); served && version["storage"] == true {
			return stored
		}
	}
	return resource
}

func (c *capture) saveReleaseObjects(ctx context.Context) error {
	// An object that two manifests name at different versions is read at one: the later's.
	wanted := map[string]reference{}
	histories := c.histories()
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		last, current := record.Current(histories[key])
		c.addNamed(wanted, current)
		c.addNamed(wanted, last)
	}
	return inParallel(ctx, slices.Collect(maps.Values(wanted)), c.saveObject)
}

// histories groups the saved records by release.
func (c *capture) histories() map[string][]*record.Release {
	byRelease := map[string][]*record.Release{}
	for _, resource := range []schema.GroupResource{configMaps, secrets} {
		for _, object := range c.haul.held(resource) {
			labels := object.GetLabels()
			otherRelease := c.options.Release != "" && labels["name"] != c.options.Release
			otherNamespace := c.options.Namespace != "" && object.GetNamespace() != c.options.Namespace
			if !isRecord(resource, labels) || otherRelease || otherNamespace {
				continue
			}
			release, err := record.Decode(object)
			if err != nil {
				c.haul.gap("the objects of %s %s: it is not a readable release record", object.GetKind(), keyOf(object))
				continue
			}
			release.Namespace = cmp.Or(release.Namespace, object.GetNamespace())
			key := resource.Resource + " " + objectKey(object.GetNamespace(), release.Name)
			byRelease[key] = append(byRelease[key], release)
		}
	}
	return byRelease
}

func (c *capture) addNamed(wanted map[string]reference, release *record.Release) {
	if release == nil {
		return
	}
	for _, object := range release.Objects() {
		resource, api, served := c.facts.closest(object.GroupVersionKind())
		if !served || object.GetName() == "" {
			continue
		}
		named := reference{resource: c.storedVersion(resource), name: object.GetName()}
		if api.Namespaced {
			named.namespace = cmp.Or(object.GetNamespace(), release.Namespace)
		}
		wanted[named.String()] = named
	}
}
