package explore

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// eachChoice visits the enums and the booleans of a values schema. It follows no reference to another file.
// What the schema says of any key of a map, it applies to those that the values have.
func eachChoice(text []byte, values any, visit func(fieldpath.Path, []any)) {
	var root any
	_ = json.Unmarshal(text, &root) // Helm has refused a schema that is no JSON.
	// A schema may refer to itself, in more ways at each level.
	steps := 100_000
	var walk func(node any, at fieldpath.Path, followed []string)
	walk = func(node any, at fieldpath.Path, followed []string) {
		schema, _ := node.(map[string]any)
		if steps--; steps < 0 {
			return
		}
		if choices := choicesOf(schema); len(choices) > 0 && len(at) > 0 {
			visit(at, choices)
		}
		if ref, _ := schema["$ref"].(string); strings.HasPrefix(ref, "#/") && !slices.Contains(followed, ref) {
			target, _ := fieldpath.Keys(strings.Split(ref[len("#/"):], "/")...).Get(root)
			walk(target, at, append(slices.Clip(followed), ref))
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			alternatives, _ := schema[keyword].([]any)
			for _, alternative := range alternatives {
				walk(alternative, at, followed)
			}
		}
		properties, _ := schema["properties"].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			walk(properties[name], at.Child(name), followed)
		}
		patterns, _ := schema["patternProperties"].(map[string]any)
		given, _ := at.Get(values)
		entries, _ := given.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			own := schema["additionalProperties"]
			for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
				if fits, _ := regexp.MatchString(pattern, name); fits {
					own = patterns[pattern]
				}
			}
			if own != nil && properties[name] == nil {
				walk(own, at.Child(name), followed)
			}
		}
	}
	walk(root, nil, nil)
}

func choicesOf(schema map[string]any) []any {
	types, _ := schema["type"].([]any)
	if listed, isEnum := schema["enum"].([]any); isEnum {
		return listed
	} else if only, isConstant := schema["const"]; isConstant {
		return []any{only}
	} else if schema["type"] == "boolean" || slices.Contains(types, "boolean") {
		return []any{true, false}
	}
	return nil
}
