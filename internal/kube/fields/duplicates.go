package fields

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Duplicates returns the map keys that a YAML document repeats so that an earlier value is lost.
// A document that does not parse has none.
func Duplicates(yamlDocument string) []fieldpath.Path {
	var document yaml.Node
	if yaml.Unmarshal([]byte(yamlDocument), &document) != nil || len(document.Content) == 0 {
		return nil
	}
	return duplicates(nil, document.Content[0])
}

// duplicates grows path in place, since a copy for each node would cost more than the parse.
func duplicates(path fieldpath.Path, node *yaml.Node) (found []fieldpath.Path) {
	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			found = append(found, duplicates(append(path, fieldpath.Step{Index: i, IsIndex: true}), item)...)
		}
	}
	if node.Kind != yaml.MappingNode {
		return found
	}
	var keys []string
	values := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0]; key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
			if values[key.Value] == nil {
				keys = append(keys, key.Value)
			}
			values[key.Value] = append(values[key.Value], pair[1])
		}
	}
	for _, key := range keys {
		earlier, last := values[key][:len(values[key])-1], values[key][len(values[key])-1]
		if len(earlier) > 0 && !allSurvive(earlier, last) {
			found = append(found, path.Child(key))
		}
		found = append(found, duplicates(append(path, fieldpath.Step{Key: key}), last)...)
	}
	return found
}

func allSurvive(earlier []*yaml.Node, last *yaml.Node) bool {
	var kept any
	if last.Decode(&kept) != nil {
		return false
	}
	return !slices.ContainsFunc(earlier, func(node *yaml.Node) bool {
		var value any
		return node.Decode(&value) != nil || !survives(value, kept)
	})
}

func survives(earlier, kept any) bool {
	switch earlier := earlier.(type) {
	case nil:
		return true
	case []any:
		if len(earlier) == 0 {
			return true
		}
	case map[string]any:
		keptFields, _ := kept.(map[string]any)
		for key, value := range earlier {
			if keptValue, found := keptFields[key]; !found || !survives(value, keptValue) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(earlier, kept)
}

// Overwritten names the objects in a document that a later one takes the place of, for want of a
// separator, as "ConfigMap settings".
func Overwritten(yamlDocument string) (names []string) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(yamlDocument), &document) != nil || len(document.Content) == 0 {
		return nil
	}
	// Both come with the last one first.
	kinds, metadata := yamldoc.Values(document.Content[0], "kind"), yamldoc.Values(document.Content[0], "metadata")
	for i := len(kinds) - 1; i > 0 && len(kinds) == len(metadata); i-- {
		name := kinds[i].Value
		if named := yamldoc.Values(metadata[i], "name"); len(named) > 0 {
			name += " " + named[0].Value
		}
		names = append(names, name)
	}
	return names
}
