package crd

import (
	"cmp"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schemaNode = apiextensionsv1.JSONSchemaProps

// walkBoth visits each place that two schemas share, parents first. The field is written as in a
// custom resource, with [*] for the items of a list and the values of a map. When visit returns
// false, the children are passed over.
func walkBoth(field string, before, after *schemaNode, visit func(field string, before, after *schemaNode) bool) {
	if before == nil || after == nil || !visit(field, before, after) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		if kept, found := after.Properties[name]; found {
			old := before.Properties[name]
			walkBoth(childField(field, name), &old, &kept, visit)
		}
	}
	walkBoth(field+"[*]", Items(before), Items(after), visit)
	walkBoth(field+"[*]", Values(before), Values(after), visit)
}

// Items returns the schema of a list's items, or nil.
func Items(node *schemaNode) *schemaNode {
	if node.Items == nil {
		return nil
	}
	return node.Items.Schema
}

// Values returns the schema of a map's values, or nil.
func Values(node *schemaNode) *schemaNode {
	if node.AdditionalProperties == nil {
		return nil
	}
	return node.AdditionalProperties.Schema
}

// onlyIn returns the properties that one node has and the other lacks. Every object has the three
// standard fields, declared or not.
func onlyIn(node, other *schemaNode, field string) (names []string) {
	for name := range node.Properties {
		isStandard := (field == "" || other.XEmbeddedResource) &&
			(name == "apiVersion" || name == "kind" || name == "metadata")
		if _, shared := other.Properties[name]; !shared && !isStandard {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func childField(field, name string) string {
	if field == "" {
		return name
	}
	return field + "." + name
}

func fieldName(field string) string {
	return cmp.Or(field, "the object")
}
