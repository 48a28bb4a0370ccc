package embedded

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// establishing stores each new CRD as established, once it has been admitted and validated. The
// server's controllers would take two more writes of the whole CRD for that.
type establishing struct{ generic.RESTOptionsGetter }

func (e establishing) GetRESTOptions(resource schema.GroupResource, like runtime.Object) (generic.RESTOptions, error) {
	options, err := e.RESTOptionsGetter.GetRESTOptions(resource, like)
	open := options.Decorator
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		one, list func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs,
		indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, one, list, attributes, triggers, indexers)
		return establishingStore{store}, destroy, err
	}
	return options, err
}

type establishingStore struct{ storage.Interface }

func (s establishingStore) Create(ctx context.Context, key string, object, stored runtime.Object, ttl uint64) error {
	definition := object.(*apiextensions.CustomResourceDefinition)
	status := crd.Established(&apiextensionsv1.CustomResourceDefinition{}).Status
	status.StoredVersions = definition.Status.StoredVersions
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinitionStatus_To_apiextensions_CustomResourceDefinitionStatus(
		&status, &definition.Status, nil); err != nil {
		return err
	}
	definition.Status.AcceptedNames = definition.Spec.Names
	return s.Interface.Create(ctx, key, definition, stored, ttl)
}
