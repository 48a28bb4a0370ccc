package crd

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Differences says in short phrases what the chart's CRD would change in the cluster's, fields
// first. Documentation, defaults that the server adds and the caBundle do not count.
func Differences(cluster, chart *apiextensionsv1.CustomResourceDefinition) []string {
	var d differences
	for _, version := range chart.Spec.Versions {
		old := findVersion(cluster, version.Name)
		if old == nil {
			d.versions = append(d.versions, "adds version "+version.Name)
			continue
		}
		d.compareSchemas(version.Name, Schema(cluster, version.Name), Schema(chart, version.Name))
		d.compareVersions(*old, version)
	}
	for _, version := range cluster.Spec.Versions {
		if findVersion(chart, version.Name) == nil {
			d.versions = append(d.versions, "removes version "+version.Name)
		}
	}
	d.compareSpecs(comparableSpec(cluster), comparableSpec(chart))
	return slices.Concat(d.added, d.removed, d.changed, d.versions, d.rest)
}

type differences struct {
	added, removed, changed, versions, rest []string
}

func (d *differences) compareSchemas(version string, cluster, chart *schemaNode) {
	suffix := " (" + version + ")"
	if cluster == nil && chart != nil {
		d.added = append(d.added, "adds a schema"+suffix)
	} else if cluster != nil && chart == nil {
		d.removed = append(d.removed, "removes the schema"+suffix)
	}
	walkBoth("", cluster, chart, func(field string, before, after *schemaNode) bool {
		for _, name := range onlyIn(after, before, field) {
			d.added = append(d.added, "adds "+childField(field, name)+suffix)
		}
		for _, name := range onlyIn(before, after, field) {
			d.removed = append(d.removed, "removes "+childField(field, name)+suffix)
		}
		if keys := differingKeys(ownRules(*before), ownRules(*after)); len(keys) > 0 {
			d.changed = append(d.changed, "changes "+strings.Join(keys, ", ")+" of "+fieldName(field)+suffix)
		}
		return true
	})
}

// ownRules keeps what a node itself demands, without the children that walkBoth reaches.
func ownRules(node schemaNode) *schemaNode {
	node.Properties = nil
	if Items(&node) != nil {
		node.Items = &apiextensionsv1.JSONSchemaPropsOrArray{}
	}
	if Values(&node) != nil {
		node.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &schemaNode{}}
	}
	node.Description, node.Title, node.Example, node.ExternalDocs = "", "", nil, nil
	node.Required = slices.Sorted(slices.Values(node.Required))
	node.Enum = slices.SortedFunc(slices.Values(node.Enum), func(a, b apiextensionsv1.JSON) int {
		return slices.Compare(a.Raw, b.Raw)
	})
	return &node
}

func (d *differences) compareVersions(cluster, chart apiextensionsv1.CustomResourceDefinitionVersion) {
	for _, key := range differingKeys(comparableVersion(cluster), comparableVersion(chart)) {
		switch {
		case key == "served" && chart.Served:
			d.versions = append(d.versions, "serves version "+chart.Name)
		case key == "served":
			d.versions = append(d.versions, "stops serving version "+chart.Name)
		case key == "storage" && chart.Storage:
			d.versions = append(d.versions, "stores objects as "+chart.Name)
		case key != "storage":
			d.rest = append(d.rest, "changes "+key+" ("+chart.Name+")")
		}
	}
}

func comparableVersion(
	version apiextensionsv1.CustomResourceDefinitionVersion,
) *apiextensionsv1.CustomResourceDefinitionVersion {
	version.Schema = nil
	if version.Subresources == nil {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{}
	}
	version.AdditionalPrinterColumns = slices.Clone(version.AdditionalPrinterColumns)
	for i := range version.AdditionalPrinterColumns {
		version.AdditionalPrinterColumns[i].Description = ""
	}
	return &version
}

func (d *differences) compareSpecs(cluster, chart *apiextensionsv1.CustomResourceDefinitionSpec) {
	for _, key := range differingKeys(cluster, chart) {
		switch key {
		case "preserveUnknownFields":
			d.rest = append(d.rest,
				fmt.Sprintf("spec.preserveUnknownFields is %t on the cluster", cluster.PreserveUnknownFields))
		case "scope":
			d.rest = append(d.rest, fmt.Sprintf("spec.scope is %s on the cluster", cluster.Scope))
		case "names":
			for _, name := range differingKeys(&cluster.Names, &chart.Names) {
				d.rest = append(d.rest, "changes spec.names."+name)
			}
		default:
			d.rest = append(d.rest, "changes spec."+key)
		}
	}
}

func comparableSpec(
	definition *apiextensionsv1.CustomResourceDefinition,
) *apiextensionsv1.CustomResourceDefinitionSpec {
	spec := defaultedSpec(definition)
	spec.Versions = nil
	if webhook := spec.Conversion.Webhook; webhook != nil && webhook.ClientConfig != nil {
		webhook.ClientConfig.CABundle = nil
	}
	return &spec
}

// differingKeys returns the JSON names of the fields in which two structs differ.
func differingKeys[T any](a, b *T) (keys []string) {
	first, second := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for i := range first.NumField() {
		x, y := first.Field(i), second.Field(i)
		if x.IsZero() && y.IsZero() || equality.Semantic.DeepEqual(x.Interface(), y.Interface()) {
			continue
		}
		key, _, _ := strings.Cut(first.Type().Field(i).Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}
