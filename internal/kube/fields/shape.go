// Package fields reads and compares the fields of Kubernetes objects.
package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// shape is what may stand at one place in an object, by a CRD's schema or by a Go type.
// The zero shape means that nothing is known.
type shape struct {
	schema *apiextensionsv1.JSONSchemaProps
	goType reflect.Type
	// resource marks a whole object, which has apiVersion, kind and metadata whatever its schema says.
	resource bool
}

func shapeOf(object *unstructured.Unstructured, schema *apiextensionsv1.JSONSchemaProps) shape {
	if schema != nil {
		return shape{schema: schema, resource: true}
	}
	switch kind := object.GroupVersionKind(); kind {
	case apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"):
		return shape{goType: reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()}
	case apiregistrationv1.SchemeGroupVersion.WithKind("APIService"):
		return shape{goType: reflect.TypeFor[apiregistrationv1.APIService]()}
	default:
		return shape{goType: scheme.Scheme.AllKnownTypes()[kind], resource: true}
	}
}

func schemaShape(schema *apiextensionsv1.JSONSchemaProps) shape {
	return shape{schema: schema, resource: schema != nil && schema.XEmbeddedResource}
}

// plainType is the Go type without pointers, and without the unions that wrap a nested schema.
func (s shape) plainType() reflect.Type {
	goType := s.goType
	for goType != nil && goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	switch goType {
	case reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray](),
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool](),
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrStringArray]():
		return reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()
	}
	return goType
}

// kind is Invalid for a type that reads its own JSON, such as a quantity, and for no type.
func (s shape) kind() reflect.Kind {
	goType := s.plainType()
	if goType == nil || goType == reflect.TypeFor[[]byte]() ||
		reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return reflect.Invalid
	}
	return goType.Kind()
}

// declared returns the fields that have names of their own, as opposed to the keys of a map.
func (s shape) declared() map[string]shape {
	declared := map[string]shape{}
	if s.schema != nil {
		for name, property := range s.schema.Properties {
			declared[name] = schemaShape(&property)
		}
	} else if s.kind() == reflect.Struct {
		addStructFields(declared, s.plainType())
	}
	if s.resource {
		addStructFields(declared, reflect.TypeFor[metav1.PartialObjectMetadata]())
	}
	return declared
}

func addStructFields(declared map[string]shape, goType reflect.Type) {
	for field := range goType.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			addStructFields(declared, field.Type)
		case name != "" && name != "-":
			declared[name] = shape{goType: field.Type}
		}
	}
}

// children returns a lookup of the shape under each key, so that the fields are listed only once.
func (s shape) children() func(key string) shape {
	var other shape
	if s.schema != nil && s.schema.AdditionalProperties != nil {
		other = schemaShape(s.schema.AdditionalProperties.Schema)
	} else if s.kind() == reflect.Map {
		other = shape{goType: s.plainType().Elem()}
	}
	declared := s.declared()
	return func(key string) shape {
		if child, found := declared[key]; found {
			return child
		}
		return other
	}
}

func (s shape) isList() bool {
	return s.kind() == reflect.Slice || s.schema != nil && s.schema.Items != nil
}

func (s shape) item() shape {
	switch {
	case !s.isList():
		return shape{}
	case s.schema != nil:
		return schemaShape(s.schema.Items.Schema)
	}
	return shape{goType: s.plainType().Elem()}
}

func (s shape) at(path fieldpath.Path) shape {
	for _, step := range path {
		if step.IsIndex {
			s = s.item()
		} else {
			s = s.children()(step.Key)
		}
	}
	return s
}

func sortedKeys[V any](values map[string]V) []string {
	return slices.Sorted(maps.Keys(values))
}
