package embedded

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const documentPath = "/openapi/v2"

// schemas builds OpenAPI documents when they are asked for. kube-apiserver's own are all built at
// its start, and lag behind its CRDs.
type schemas struct {
	config *server.Config
	crds   crdclient.CustomResourceDefinitionInterface
	// builtIn has each API's routes by its path, such as /apis/apps/v1.
	builtIn map[string]*restful.WebService

	mutex  sync.Mutex
	static *spec.Swagger
	// document serves the CRDs of these resource versions.
	document *http.ServeMux
	versions []string
}

func newSchemas(config *server.Config, outermost server.DelegationTarget) (*schemas, error) {
	client, err := crdclient.NewForConfig(config.LoopbackClientConfig)
	if err != nil {
		return nil, fmt.Errorf("making a client for CRDs: %w", err)
	}
	s := &schemas{config: config, crds: client.CustomResourceDefinitions(), builtIn: map[string]*restful.WebService{}}
	for next := outermost; next != nil; next = next.NextDelegate() {
		if each, isServer := next.(*server.GenericAPIServer); isServer {
			for _, routes := range each.Handler.GoRestfulContainer.RegisteredWebServices() {
				s.builtIn[routes.RootPath()] = routes
			}
		}
	}
	return s, nil
}

// ServeHTTP answers with the document by which Helm and kubectl validate a list.
func (s *schemas) ServeHTTP(answer http.ResponseWriter, request *http.Request) {
	document, err := s.currentDocument(request.Context())
	if err != nil {
		http.Error(answer, "building the OpenAPI document: "+err.Error(), http.StatusInternalServerError)
		return
	}
	document.ServeHTTP(answer, request)
}

func (s *schemas) currentDocument(ctx context.Context) (http.Handler, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	crds, err := s.established(ctx)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, crd := range crds {
		versions = append(versions, crd.ResourceVersion)
	}
	if s.document != nil && slices.Equal(versions, s.versions) {
		return s.document, nil
	}
	merged, err := s.merge(crds)
	if err != nil {
		return nil, err
	}
	s.document, s.versions = http.NewServeMux(), versions
	handler.NewOpenAPIService(merged).RegisterOpenAPIVersionedService(documentPath, s.document)
	return s.document, nil
}

func (s *schemas) merge(crds []apiextensionsv1.CustomResourceDefinition) (_ *spec.Swagger, err error) {
	if s.static == nil {
		routes := restfuladapter.AdaptWebServices(slices.Collect(maps.Values(s.builtIn)))
		if s.static, err = builder.BuildOpenAPISpecFromRoutes(routes, s.config.OpenAPIConfig); err != nil {
			return nil, err
		}
		s.static.Definitions = handler.PruneDefaults(s.static.Definitions)
	}
	var custom []*spec.Swagger
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			// The server too publishes nothing of a CRD whose schema it cannot convert.
			if one, err := crdbuilder.BuildOpenAPIV2(&crd, version.Name, crdbuilder.Options{V2: true}); err == nil {
				one.Definitions = handler.PruneDefaults(one.Definitions)
				custom = append(custom, one)
			}
		}
	}
	return crdbuilder.MergeSpecs(s.static, custom...)
}

func (s *schemas) established(ctx context.Context) ([]apiextensionsv1.CustomResourceDefinition, error) {
	all, err := s.crds.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the CRDs: %w", err)
	}
	return slices.DeleteFunc(all.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
		return !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established)
	}), nil
}

// ofBuiltIn is nil for an API that is not built in.
func (s *schemas) ofBuiltIn(api schema.GroupVersion) (*spec3.OpenAPI, error) {
	root := server.APIGroupPrefix
	if api.Group == "" {
		root = server.DefaultLegacyAPIPrefix
	}
	routes := s.builtIn[path.Join(root, api.String())]
	if routes == nil {
		return nil, nil
	}
	return builder3.BuildOpenAPISpecFromRoutes(
		restfuladapter.AdaptWebServices([]*restful.WebService{routes}), s.config.OpenAPIV3Config)
}
