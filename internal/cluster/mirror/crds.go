package mirror

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// CRD is a CRD as the cluster would now have it.
type CRD struct {
	Object *unstructured.Unstructured
	// Outline lacks the schemas, which take long to convert; Full has them.
	Outline *apiextensionsv1.CustomResourceDefinition
	Full    func() (*apiextensionsv1.CustomResourceDefinition, error)
	// Assumed says that it came from --crds or --objects, and Rebuilt from the OpenAPI documents.
	Assumed, Rebuilt bool
	// Conflict is the resource that already has one of its names, so that it is never served.
	Conflict string
	// servedAs is the version that the sandbox stores in place of calling a conversion webhook.
	servedAs string
}

func newCRD(object *unstructured.Unstructured) (*CRD, error) {
	outline, err := crd.From(editVersions(object, func(version map[string]any) { delete(version, "schema") }))
	return &CRD{Object: object, Outline: outline, Full: sync.OnceValues(func() (*apiextensionsv1.CustomResourceDefinition, error) {
		return crd.From(object)
	})}, err
}

// ConvertsByWebhook reports whether the real cluster would call a webhook for its objects.
func (c *CRD) ConvertsByWebhook() bool {
	conversion := c.Outline.Spec.Conversion
	return conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter
}

// editVersions copies a CRD down to the maps of its spec and versions, and shares the rest.
func editVersions(object *unstructured.Unstructured, edit func(version map[string]any)) *unstructured.Unstructured {
	copied := maps.Clone(object.Object)
	spec, _ := copied["spec"].(map[string]any)
	if spec == nil {
		return object
	}
	spec = maps.Clone(spec)
	versions, _ := spec["versions"].([]any)
	versions = slices.Clone(versions)
	for i, item := range versions {
		if version, isMap := item.(map[string]any); isMap {
			version = maps.Clone(version)
			edit(version)
			versions[i] = version
		}
	}
	spec["versions"], copied["spec"] = versions, spec
	return &unstructured.Unstructured{Object: copied}
}

// CRD returns a CRD by name, or nil if the cluster has none or it cannot be read.
func (m *Mirror) CRD(ctx context.Context, name string) (*CRD, error) {
	ref := Ref{CRDs, "", name}
	if m.isKnown(ref) {
		return m.crds[name], nil
	}
	object, err := m.original(ctx, ref)
	if errors.Is(err, target.ErrUnreadable) {
		return m.rebuildCRD(ctx, schema.ParseGroupResource(name))
	} else if err == nil {
		err = m.keep(ctx, ref, object)
	}
	return m.crds[name], err
}

func (m *Mirror) keepCRD(ctx context.Context, object *unstructured.Unstructured) error {
	name := object.GetName()
	definition := m.parked.claim(name, func(p *parkedCRD) bool { return p.request == nil && reflect.DeepEqual(p.crd.Object, object) })
	if definition == nil {
		var err error
		if definition, err = newCRD(object); err != nil {
			return err
		}
		if err := errors.Join(m.evictParked(ctx, definition), m.seed(ctx, CRDs, object)); err != nil {
			return err
		}
		m.park(definition, nil)
	}
	_, definition.Assumed = m.assumed[RefTo(CRDs, object).key()]
	m.crds[name] = definition
	return nil
}

// rebuildCRD is for a user who may not read CRDs: everyone may read the OpenAPI documents.
func (m *Mirror) rebuildCRD(ctx context.Context, resource schema.GroupResource) (*CRD, error) {
	rebuilt := &apiextensionsv1.CustomResourceDefinition{}
	rebuilt.Name, rebuilt.Spec.Group, rebuilt.Spec.Scope = resource.String(), resource.Group, apiextensionsv1.ClusterScoped
	for _, entry := range m.Catalog.Entries(resource.Group) {
		if entry.Name != resource.Resource {
			continue
		}
		published, err := m.target.Schema(ctx, entry.Resource.GroupVersion().WithKind(entry.Kind))
		if errors.Is(err, target.ErrUnreadable) {
			continue
		} else if err != nil {
			return nil, err
		}
		if entry.Namespaced {
			rebuilt.Spec.Scope = apiextensionsv1.NamespaceScoped
		}
		rebuilt.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{
			Plural: entry.Name, Singular: strings.ToLower(entry.Kind), Kind: entry.Kind, ListKind: entry.Kind + "List",
		}
		rebuilt.Spec.Versions = append(rebuilt.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: entry.Resource.Version, Served: true, Storage: len(rebuilt.Spec.Versions) == 0,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: published},
			Subresources: m.subresourcesOf(entry.Resource),
		})
	}
	if len(rebuilt.Spec.Versions) == 0 {
		m.copied[Ref{CRDs, "", rebuilt.Name}.key()] = nil
		return nil, nil
	}
	object, err := crd.ToUnstructured(crd.Established(rebuilt))
	if err == nil {
		err = m.keep(ctx, RefTo(CRDs, object), object)
	}
	if err != nil {
		return nil, err
	}
	m.addGap(GapSchema, rebuilt.Name)
	m.crds[rebuilt.Name].Rebuilt = true
	return m.crds[rebuilt.Name], nil
}

func (m *Mirror) subresourcesOf(resource schema.GroupVersionResource) *apiextensionsv1.CustomResourceSubresources {
	all, _ := m.Catalog.Resources(resource.GroupVersion())
	for _, each := range all {
		if each.Name == resource.Resource+"/status" {
			return &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
		}
	}
	return nil
}

// Serve makes the sandbox serve a resource. It returns false if only the target can: the
// resource is an aggregated API's, or one that the target has switched on.
func (m *Mirror) Serve(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	if m.ServesItself(resource) {
		return true, nil
	}
	definition, err := m.CRD(ctx, resource.GroupResource().String())
	if err != nil || definition == nil {
		return false, err
	}
	if definition.ConvertsByWebhook() && definition.servedAs != resource.Version {
		definition.servedAs = resource.Version
		if err := m.seed(ctx, CRDs, withoutConversion(definition.Object, resource.Version)); err != nil {
			return false, err
		}
	}
	return true, m.Sandbox.Settle(ctx, resource.GroupResource())
}

// wroteCRD does at once what the server's controllers would: they take two more writes of the
// whole CRD, and the server then delays each new object of the kind by two seconds.
func (m *Mirror) wroteCRD(ctx context.Context, stored *unstructured.Unstructured) (*CRD, error) {
	definition, err := newCRD(stored)
	if err != nil {
		return nil, err
	}
	definition.Conflict = m.nameConflict(definition.Outline)
	m.crds[stored.GetName()] = definition
	if definition.Conflict != "" {
		return definition, nil
	}
	m.Catalog.SetCRD(definition.Outline)
	established, err := crd.ToUnstructured(crd.Established(definition.Outline))
	if err != nil {
		return nil, err
	}
	definition.Object = &unstructured.Unstructured{Object: maps.Clone(stored.Object)}
	definition.Object.Object["status"] = established.Object["status"]
	return definition, m.seed(ctx, CRDs, definition.Object)
}

func (m *Mirror) nameConflict(definition *apiextensionsv1.CustomResourceDefinition) string {
	for _, entry := range m.Catalog.Entries(definition.Spec.Group) {
		other := &apiextensionsv1.CustomResourceDefinition{}
		other.Name, other.Spec.Group = entry.Resource.GroupResource().String(), definition.Spec.Group
		other.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{
			Plural: entry.Name, Singular: entry.SingularName, Kind: entry.Kind, ShortNames: entry.ShortNames,
		}
		if other.Name != definition.Name && !crd.Compatible(definition, other) {
			return other.Name
		}
	}
	return ""
}

// WithCRD runs work while the sandbox serves an earlier form of a CRD.
func (m *Mirror) WithCRD(ctx context.Context, earlier *unstructured.Unstructured, version string, work func() error) error {
	m.parked.forget(earlier.GetName())
	if err := m.seed(ctx, CRDs, withoutConversion(earlier, version)); err != nil {
		return err
	}
	now := m.crds[earlier.GetName()]
	return errors.Join(work(), m.restoreCRD(ctx, now))
}

func (m *Mirror) restoreCRD(ctx context.Context, definition *CRD) error {
	definition.servedAs = ""
	return m.seed(ctx, CRDs, definition.Object)
}

// Resource is the CRD's resource at its storage version.
func (c *CRD) Resource() schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: c.Outline.Spec.Group, Resource: c.Outline.Spec.Names.Plural}
	for _, version := range c.Outline.Spec.Versions {
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	return resource
}

// KnownCRD returns a CRD that the run has already copied or written, or nil.
func (m *Mirror) KnownCRD(name string) *CRD {
	return m.crds[name]
}
