// Package crd reads and compares CustomResourceDefinitions.
package crd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/discovery"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

const definitionKind = "CustomResourceDefinition"

// From reads an apiextensions.k8s.io/v1 CRD and gives it the server's defaults.
func From(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	if !Is(object) {
		return nil, fmt.Errorf("%s %s (%s) is not a %s of %s",
			object.GetKind(), object.GetName(), object.GetAPIVersion(),
			definitionKind, apiextensionsv1.SchemeGroupVersion)
	}
	// Unlike the unstructured converter, JSON names the field that does not fit.
	definition := &apiextensionsv1.CustomResourceDefinition{}
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, definition)
	}
	if err != nil {
		return nil, fmt.Errorf("read CRD %s: %w", object.GetName(), err)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(definition)
	return definition, nil
}

// ToUnstructured is the reverse of From.
func ToUnstructured(definition *apiextensionsv1.CustomResourceDefinition) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
	if err != nil {
		return nil, fmt.Errorf("write CRD %s: %w", definition.Name, err)
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(definitionKind))
	return object, nil
}

// Schema returns a version's schema, or nil if it has none or there is no such version or CRD.
func Schema(definition *apiextensionsv1.CustomResourceDefinition, version string) *apiextensionsv1.JSONSchemaProps {
	if found := findVersion(definition, version); found != nil && found.Schema != nil {
		return found.Schema.OpenAPIV3Schema
	}
	return nil
}

func findVersion(
	definition *apiextensionsv1.CustomResourceDefinition, name string,
) *apiextensionsv1.CustomResourceDefinitionVersion {
	if definition == nil {
		return nil
	}
	for i, version := range definition.Spec.Versions {
		if version.Name == name {
			return &definition.Spec.Versions[i]
		}
	}
	return nil
}

// Resources returns what discovery shows for the CRD: a list for each served version.
func Resources(definition *apiextensionsv1.CustomResourceDefinition) (lists []*metav1.APIResourceList) {
	spec := defaultedSpec(definition)
	names, namespaced := spec.Names, spec.Scope == apiextensionsv1.NamespaceScoped
	var storageHash string
	if stored, err := apihelpers.GetCRDStorageVersion(definition); err == nil {
		storageHash = discovery.StorageVersionHash(spec.Group, stored, names.Kind)
	}
	for _, version := range spec.Versions {
		if !version.Served {
			continue
		}
		resources := []metav1.APIResource{{
			Name: names.Plural, SingularName: names.Singular, Namespaced: namespaced, Kind: names.Kind,
			Verbs:      strings.Fields("delete deletecollection get list patch create update watch"),
			ShortNames: slices.Clone(names.ShortNames), Categories: slices.Clone(names.Categories),
			StorageVersionHash: storageHash,
		}}
		if version.Subresources != nil && version.Subresources.Status != nil {
			resources = append(resources, metav1.APIResource{
				Name: names.Plural + "/status", Namespaced: namespaced, Kind: names.Kind,
				Verbs: []string{"get", "patch", "update"},
			})
		}
		if version.Subresources != nil && version.Subresources.Scale != nil {
			resources = append(resources, metav1.APIResource{
				Name: names.Plural + "/scale", Namespaced: namespaced,
				Group: "autoscaling", Version: "v1", Kind: "Scale",
				Verbs: []string{"get", "patch", "update"},
			})
		}
		lists = append(lists, &metav1.APIResourceList{
			GroupVersion: spec.Group + "/" + version.Name, APIResources: resources,
		})
	}
	return lists
}

// Compatible is false when two different CRDs of one group claim the same name, so that the server
// would establish only the first.
func Compatible(a, b *apiextensionsv1.CustomResourceDefinition) bool {
	compete := a.Spec.Group == b.Spec.Group && a.Name != b.Name
	return !compete || !sets.New(claimedNames(a)...).HasAny(claimedNames(b)...)
}

// claimedNames marks the kinds, which do not compete with the names of resources.
func claimedNames(definition *apiextensionsv1.CustomResourceDefinition) []string {
	names := defaultedSpec(definition).Names
	claimed := []string{names.Plural, names.Singular, "kind " + names.Kind, "kind " + names.ListKind}
	return append(claimed, names.ShortNames...)
}

// defaultedSpec shares the versions with the CRD, since copying schemas is slow.
func defaultedSpec(definition *apiextensionsv1.CustomResourceDefinition) apiextensionsv1.CustomResourceDefinitionSpec {
	defaulted := apiextensionsv1.CustomResourceDefinition{Spec: definition.Spec}
	defaulted.Spec.Conversion = definition.Spec.Conversion.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&defaulted)
	return defaulted.Spec
}

// ServesVersion reads a CRD that need not be valid.
func ServesVersion(object *unstructured.Unstructured, version string) bool {
	versions, _ := fieldpath.Keys("spec", "versions").Get(object.Object)
	list, _ := versions.([]any)
	return slices.ContainsFunc(list, func(item any) bool {
		each, _ := item.(map[string]any)
		return each["name"] == version && each["served"] == true
	})
}

// IsValid reports whether a server would create the CRD.
func IsValid(ctx context.Context, object *unstructured.Unstructured) bool {
	var internal apiextensions.CustomResourceDefinition
	typed, err := From(object)
	if err == nil {
		err = apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(
			Established(typed), &internal, nil)
	}
	return err == nil && len(validation.ValidateCustomResourceDefinition(ctx, &internal)) == 0
}
