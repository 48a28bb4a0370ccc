package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
)

// converters give mutating admission policies the schema of each kind as it is now. Their own
// source looks at the published OpenAPI documents once in five seconds.
type converters struct {
	// schemas is set before the server serves.
	schemas *schemas

	mutex sync.Mutex
	known map[schema.GroupVersionKind]converter
}

type converter struct {
	managedfields.TypeConverter
	// crd and its resource version are empty for a built-in kind.
	crd, version string
}

// Decorate puts the converters in the place of that source, for which the plugin has no setter.
func (c *converters) Decorate(plugin admission.Interface, _ string) admission.Interface {
	if policies, isIt := plugin.(*mutating.Plugin); isIt {
		// There is no dispatcher where the feature is off.
		if dispatcher := reflect.ValueOf(policies.Plugin).Elem().FieldByName("dispatcher"); !dispatcher.IsNil() {
			source := dispatcher.Elem().Elem().FieldByName("typeConverterManager")
			reflect.NewAt(source.Type(), source.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(c))
		}
	}
	return plugin
}

// Run has nothing to keep up to date.
func (*converters) Run(context.Context) {}

// GetTypeConverter is nil for a kind that has no schema.
func (c *converters) GetTypeConverter(kind schema.GroupVersionKind) managedfields.TypeConverter {
	// The plugin passes no context, and the server's calls to itself have a time limit.
	ctx := context.Background()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if known, found := c.known[kind]; found && c.isCurrent(ctx, known) {
		return known.TypeConverter
	}
	built, err := c.build(ctx, kind)
	if err != nil {
		utilruntime.HandleError(fmt.Errorf("building the schema of %s: %w", kind, err))
		return nil
	}
	c.known[kind] = built
	return built.TypeConverter
}

func (c *converters) isCurrent(ctx context.Context, known converter) bool {
	if known.crd == "" {
		return true
	}
	crd, err := c.schemas.crds.Get(ctx, known.crd, metav1.GetOptions{})
	return err == nil && crd.ResourceVersion == known.version
}

func (c *converters) build(ctx context.Context, kind schema.GroupVersionKind) (built converter, err error) {
	document, err := c.schemas.ofBuiltIn(kind.GroupVersion())
	if document == nil && err == nil {
		var crd *apiextensionsv1.CustomResourceDefinition
		if crd, err = c.findCRD(ctx, kind.GroupKind()); err == nil {
			built.crd, built.version = crd.Name, crd.ResourceVersion
			document, err = crdbuilder.BuildOpenAPIV3(crd, kind.Version, crdbuilder.Options{})
		}
	}
	if err == nil {
		built.TypeConverter, err = managedfields.NewTypeConverter(document.Components.Schemas, false)
	}
	return built, err
}

func (c *converters) findCRD(
	ctx context.Context, kind schema.GroupKind,
) (*apiextensionsv1.CustomResourceDefinition, error) {
	crds, err := c.schemas.established(ctx)
	for _, crd := range crds {
		if crd.Spec.Group == kind.Group && crd.Status.AcceptedNames.Kind == kind.Kind {
			return &crd, nil
		}
	}
	return nil, cmp.Or(err, errors.New("no CRD defines it"))
}
