package crd

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource holds a cluster's CRDs.
var Resource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Is reports whether an object is a CRD, at the one version that is still served.
func Is(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind() == apiextensionsv1.SchemeGroupVersion.WithKind(definitionKind)
}

// Kind is the kind that a CRD of any version defines. It is empty for another object.
func Kind(object *unstructured.Unstructured) (kind schema.GroupKind) {
	if object.GetKind() == definitionKind {
		kind.Group, _, _ = unstructured.NestedString(object.Object, "spec", "group")
		kind.Kind, _, _ = unstructured.NestedString(object.Object, "spec", "names", "kind")
	}
	return kind
}

// KeepsUnknownFields reports whether a CRD, which may be nil, has spec.preserveUnknownFields set.
func KeepsUnknownFields(object *unstructured.Unstructured) (keeps bool) {
	if object != nil {
		keeps, _, _ = unstructured.NestedBool(object.Object, "spec", "preserveUnknownFields")
	}
	return keeps
}

// Stored is a CRD as a cluster has it. It is not changed once it is shared.
type Stored struct {
	Object *unstructured.Unstructured
	// Outline lacks the schemas, which take long to convert.
	Outline *apiextensionsv1.CustomResourceDefinition
	// Assumed says that it came from --crds or --objects, and Rebuilt from the OpenAPI documents.
	Assumed, Rebuilt bool
	// Conflict is the resource that already has one of its names, so that it is never served.
	Conflict string
}

// NewStored fails for an object that is no CRD.
func NewStored(object *unstructured.Unstructured) (*Stored, error) {
	outline, err := From(editVersions(object, func(version map[string]any) { delete(version, "schema") }))
	return &Stored{Object: object, Outline: outline}, err
}

// Resource is the CRD's resource at its storage version, or else at one that is served.
func (s *Stored) Resource() schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: s.Outline.Spec.Group, Resource: s.Outline.Spec.Names.Plural}
	for _, version := range s.Outline.Spec.Versions {
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	return resource
}

// ConvertsByWebhook reports whether the real cluster would call a webhook for its objects. It is false of nil.
func (s *Stored) ConvertsByWebhook() bool {
	return s != nil && s.Outline.Spec.Conversion != nil &&
		s.Outline.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// WithoutConversion returns the CRD with objects stored at one version, so that no webhook has to convert them.
func (s *Stored) WithoutConversion(version string) *unstructured.Unstructured {
	if !s.ConvertsByWebhook() {
		return s.Object
	}
	plain := editVersions(s.Object, func(each map[string]any) { each["storage"] = each["name"] == version })
	unstructured.RemoveNestedField(plain.Object, "spec", "conversion")
	return plain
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
