package fields

import (
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Siblings returns the names allowed where the path's last key stands, in order. With a nil
// schema they come from the kind's Go type.
func Siblings(
	object *unstructured.Unstructured, path fieldpath.Path, schema *apiextensionsv1.JSONSchemaProps,
) []string {
	if len(path) == 0 {
		return nil
	}
	return sortedKeys(shapeOf(object, schema).at(path[:len(path)-1]).declared())
}

// Elsewhere finds a free place, one or two levels up or down, where the path's last key is valid.
func Elsewhere(
	object *unstructured.Unstructured, path fieldpath.Path, schema *apiextensionsv1.JSONSchemaProps,
) (fieldpath.Path, bool) {
	if len(path) == 0 || path[len(path)-1].IsIndex {
		return nil, false
	}
	root, key, parent := shapeOf(object, schema), path[len(path)-1].Key, path[:len(path)-1]
	stated := func(place fieldpath.Path) bool {
		_, found := place.Get(object.Object)
		return found
	}
	unsuitable := func(place fieldpath.Path) bool {
		_, valid := root.at(place).declared()[key]
		return !valid || stated(place.Child(key))
	}
	children := below(root, []fieldpath.Path{parent})
	grandchildren := below(root, children)
	children, grandchildren = slices.DeleteFunc(children, unsuitable), slices.DeleteFunc(grandchildren, unsuitable)

	for _, place := range slices.Concat(children, above(parent, 1), grandchildren, above(parent, 2)) {
		if stated(place) && !unsuitable(place) {
			return place.Child(key), true
		}
	}
	// A parent that the object lacks is a fair guess only when it is the only one.
	if len(children) == 0 {
		children = grandchildren
	}
	if len(children) == 1 {
		return children[0].Child(key), true
	}
	return nil, false
}

// above returns the map that is some levels over a place, if there is one. A list is no level.
func above(place fieldpath.Path, levels int) []fieldpath.Path {
	for i, step := range slices.Backward(place) {
		if !step.IsIndex {
			if levels--; levels == 0 {
				return []fieldpath.Path{place[:i]}
			}
		}
	}
	return nil
}

// below returns the fields of the places, and of a list its first item.
func below(root shape, places []fieldpath.Path) (children []fieldpath.Path) {
	for _, place := range places {
		declared := root.at(place).declared()
		for _, name := range sortedKeys(declared) {
			switch {
			case name == "status" || name == "managedFields":
			case declared[name].isList():
				children = append(children, place.Child(name).Item(0))
			default:
				children = append(children, place.Child(name))
			}
		}
	}
	return children
}

// Unknown returns the non-null fields that the schema lacks. It leaves metadata alone.
func Unknown(object *unstructured.Unstructured, schema *apiextensionsv1.JSONSchemaProps) []fieldpath.Path {
	return unknown(nil, object.Object, schema)
}

// Undeclared returns the non-null fields that the kind's Go type lacks. Of a custom resource it
// knows only the metadata. It leaves the status and a CRD's schemas alone, which are seldom typed by hand.
func Undeclared(object *unstructured.Unstructured) (found []fieldpath.Path) {
	var walk func(path fieldpath.Path, value any, s shape)
	walk = func(path fieldpath.Path, value any, s shape) {
		items, _ := value.([]any)
		for i, item := range items {
			walk(path.Item(i), item, s.item())
		}
		entries, isMap := value.(map[string]any)
		if !isMap || len(path) > 0 && s.kind() == reflect.Invalid {
			return
		}
		child := s.children()
		for _, key := range sortedKeys(entries) {
			switch {
			case entries[key] == nil, key == "status" && len(path) == 0, key == "openAPIV3Schema":
			case s.kind() == reflect.Struct && child(key).goType == nil:
				found = append(found, path.Child(key))
			default:
				walk(path.Child(key), entries[key], child(key))
			}
		}
	}
	walk(nil, object.Object, shapeOf(object, nil))
	return found
}

func unknown(path fieldpath.Path, value any, schema *apiextensionsv1.JSONSchemaProps) (found []fieldpath.Path) {
	if schema == nil {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			itemSchema := schemaShape(schema).item().schema
			if itemSchema != nil && ptr.Deref(schema.XPreserveUnknownFields, false) {
				// A list that preserves unknown fields does so for its items.
				preserving := *itemSchema
				preserving.XPreserveUnknownFields = schema.XPreserveUnknownFields
				itemSchema = &preserving
			}
			found = append(found, unknown(path.Item(i), item, itemSchema)...)
		}
	case map[string]any:
		isResource := len(path) == 0 || schema.XEmbeddedResource
		isOpen := len(schema.Properties) == 0 || ptr.Deref(schema.XPreserveUnknownFields, false)
		for _, key := range sortedKeys(value) {
			property, declared := schema.Properties[key]
			switch others := schema.AdditionalProperties; {
			case value[key] == nil, isResource && (key == "apiVersion" || key == "kind" || key == "metadata"):
			case declared:
				found = append(found, unknown(path.Child(key), value[key], &property)...)
			case others != nil && (others.Allows || others.Schema != nil):
				found = append(found, unknown(path.Child(key), value[key], others.Schema)...)
			case !isOpen:
				found = append(found, path.Child(key))
			}
		}
	}
	return found
}

// Depth counts the levels of maps and lists in a decoded JSON value. A scalar has none.
func Depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			deepest = max(deepest, Depth(child))
		}
	case []any:
		for _, item := range value {
			deepest = max(deepest, Depth(item))
		}
	default:
		return 0
	}
	return deepest + 1
}
