package crd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// Break is a change to a CRD that can make existing objects invalid, unreachable or lose data.
type Break struct {
	// Field is written as in a custom resource, with [*] for items. It is empty for the whole object.
	Field string
	// Text is a phrase that starts with the field, such as "spec.owner is now required".
	Text string
}

// Breaking lists the changes from old to new that can hurt objects of a version that old serves.
func Breaking(old, new *apiextensionsv1.CustomResourceDefinition) (breaks []Break) {
	if old.Spec.PreserveUnknownFields && !new.Spec.PreserveUnknownFields {
		breaks = append(breaks, Break{Text: "unknown fields are now pruned"})
	}
	for _, version := range old.Spec.Versions {
		switch kept := findVersion(new, version.Name); {
		case !version.Served:
		case kept == nil:
			breaks = append(breaks, Break{Text: "version " + version.Name + " is removed"})
		case !kept.Served:
			breaks = append(breaks, Break{Text: "version " + version.Name + " is no longer served"})
		default:
			search := breakSearch{prunes: !new.Spec.PreserveUnknownFields}
			walkBoth("", cmp.Or(Schema(old, version.Name), &schemaNode{}), Schema(new, version.Name), search.visit)
			breaks = append(breaks, search.found...)
		}
	}
	return breaks
}

type breakSearch struct {
	prunes bool
	found  []Break
}

func (s *breakSearch) add(field, text string) {
	s.found = append(s.found, Break{Field: field, Text: fieldName(field) + " " + text})
}

func (s *breakSearch) visit(field string, before, after *schemaNode) bool {
	if was, is := typeOf(before), typeOf(after); narrowsType(was, is) {
		s.add(field, "changes type from "+cmp.Or(was, "any")+" to "+is)
		return false
	}
	if s.prunes && !isOpen(after) {
		for _, name := range onlyIn(before, after, field) {
			s.add(childField(field, name), "is removed")
		}
		if isOpen(before) {
			s.add(field, "now has its unknown fields pruned")
		}
	}
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) && after.Properties[name].Default == nil &&
			(field != "" || name != "apiVersion" && name != "kind" && name != "metadata") {
			s.add(childField(field, name), "is now required")
		}
	}
	for _, text := range slices.Concat(narrowedValues(before, after), narrowedBounds(before, after)) {
		s.add(field, text)
	}
	return true
}

func typeOf(node *schemaNode) string {
	if node.XIntOrString {
		return "int-or-string"
	}
	return node.Type
}

func narrowsType(was, is string) bool {
	switch is {
	case "", was:
		return false
	case "number":
		return was != "integer"
	case "int-or-string":
		return was != "integer" && was != "string"
	}
	// A root is an object, whether or not it says so.
	return was != "" || is != "object"
}

func isOpen(node *schemaNode) bool {
	others := node.AdditionalProperties
	return ptr.Deref(node.XPreserveUnknownFields, false) || others != nil && (others.Allows || others.Schema != nil)
}

func narrowedValues(before, after *schemaNode) (texts []string) {
	if allowed := enumValues(after); len(allowed) > 0 && len(before.Enum) == 0 {
		texts = append(texts, "now allows only "+strings.Join(allowed, ", "))
	} else if len(allowed) > 0 {
		dropped := slices.DeleteFunc(enumValues(before), func(value string) bool {
			return slices.Contains(allowed, value)
		})
		if len(dropped) > 0 {
			texts = append(texts, "no longer allows "+strings.Join(dropped, ", "))
		}
	}
	if after.Pattern != "" && after.Pattern != before.Pattern {
		texts = append(texts, "must now match "+after.Pattern)
	}
	// The widest formats of numbers refuse nothing that the type allows.
	if !slices.Contains([]string{"", "int64", "double", before.Format}, after.Format) {
		texts = append(texts, "must now have the format "+after.Format)
	}
	if before.Nullable && !after.Nullable {
		texts = append(texts, "may no longer be null")
	}
	if ptr.Deref(after.XListType, "atomic") != "atomic" && ptr.Deref(before.XListType, "atomic") == "atomic" {
		texts = append(texts, "must now have unique items")
	}
	for _, rule := range after.XValidations {
		isSame := func(old apiextensionsv1.ValidationRule) bool { return oneLine(old.Rule) == oneLine(rule.Rule) }
		if !slices.ContainsFunc(before.XValidations, isSame) {
			texts = append(texts, "has the new rule "+oneLine(rule.Rule))
		}
	}
	return texts
}

func enumValues(node *schemaNode) (values []string) {
	for _, value := range node.Enum {
		values = append(values, cmp.Or(string(value.Raw), "null"))
	}
	return values
}

func narrowedBounds(before, after *schemaNode) []string {
	const up, down = 1, -1
	return slices.Concat(
		tightened("minimum", before.Minimum, after.Minimum, up, after.ExclusiveMinimum && !before.ExclusiveMinimum),
		tightened("maximum", before.Maximum, after.Maximum, down, after.ExclusiveMaximum && !before.ExclusiveMaximum),
		tightened("minLength", cmp.Or(before.MinLength, new(int64)), after.MinLength, up, false),
		tightened("maxLength", before.MaxLength, after.MaxLength, down, false),
		tightened("minItems", cmp.Or(before.MinItems, new(int64)), after.MinItems, up, false),
		tightened("maxItems", before.MaxItems, after.MaxItems, down, false),
		tightened("minProperties", cmp.Or(before.MinProperties, new(int64)), after.MinProperties, up, false),
		tightened("maxProperties", before.MaxProperties, after.MaxProperties, down, false),
	)
}

// tightened describes a bound that is new, has moved in the direction, or has become exclusive.
func tightened[T int64 | float64](name string, before, after *T, direction int, nowExclusive bool) []string {
	switch {
	case after == nil:
	case before == nil || cmp.Compare(*after, *before) == direction:
		return []string{fmt.Sprintf("now has the %s %v", name, *after)}
	case *after == *before && nowExclusive:
		return []string{fmt.Sprintf("now excludes its %s %v", name, *after)}
	}
	return nil
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
