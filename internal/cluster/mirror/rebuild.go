package mirror

import (
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// rebuild makes a CRD for a user who may not read it: everyone may read the OpenAPI documents.
// It returns nil if they do not have the resource.
func rebuild(
	ctx context.Context, from target.Target, apis catalog.Catalog, resource schema.GroupResource,
) (*unstructured.Unstructured, error) {
	rebuilt := &apiextensionsv1.CustomResourceDefinition{}
	spec := &rebuilt.Spec
	rebuilt.Name, spec.Group, spec.Scope = resource.String(), resource.Group, apiextensionsv1.ClusterScoped
	for _, entry := range apis.Entries(resource.Group) {
		if entry.Name != resource.Resource {
			continue
		}
		api := entry.Resource.GroupVersion()
		published, err := from.Schema(ctx, api.WithKind(entry.Kind))
		if errors.Is(err, target.ErrUnreadable) {
			continue
		} else if err != nil {
			return nil, err
		}
		if entry.Namespaced {
			spec.Scope = apiextensionsv1.NamespaceScoped
		}
		spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Plural: entry.Name, Kind: entry.Kind}
		version := apiextensionsv1.CustomResourceDefinitionVersion{
			Name: api.Version, Served: true, Storage: len(spec.Versions) == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: published},
		}
		if apis.Serves(api.WithResource(entry.Name + "/status")) {
			status := &apiextensionsv1.CustomResourceSubresourceStatus{}
			version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: status}
		}
		spec.Versions = append(spec.Versions, version)
	}
	if len(spec.Versions) == 0 {
		return nil, nil
	}
	return crd.ToUnstructured(crd.Established(rebuilt))
}
