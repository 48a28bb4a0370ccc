package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Lost returns what the chart states and the stored object lacks or holds otherwise.
func Lost(stated, stored *unstructured.Unstructured) []fieldpath.Path {
	// The server clears the namespace of a cluster-scoped object.
	content := authored(stated, "namespace", "deletionTimestamp", "deletionGracePeriodSeconds")
	delete(content, "apiVersion")
	paths := lost(nil, content, foldStringData(stored), shapeOf(stated, nil))
	for i, path := range paths {
		paths[i] = unfoldPath(stated, path)
	}
	return paths
}

func lost(path fieldpath.Path, stated, stored any, s shape) (found []fieldpath.Path) {
	if stated == nil || stored == nil && isEmpty(stated) {
		return nil
	}
	switch stated := stated.(type) {
	case map[string]any:
		if stored, isMap := stored.(map[string]any); isMap {
			child := s.children()
			for _, key := range sortedKeys(stated) {
				if !asksForDefault(stated[key], s, child(key)) {
					found = append(found, lost(path.Child(key), stated[key], stored[key], child(key))...)
				}
			}
			return found
		}
	case []any:
		if stored, isList := stored.([]any); isList {
			for i := range stated {
				found = append(found, lostItem(path.Item(i), stated, stored, s.item())...)
			}
			return found
		}
	default:
		if sameValue(stated, stored, s) {
			return nil
		}
	}
	return []fieldpath.Path{path}
}

func lostItem(path fieldpath.Path, stated, stored []any, s shape) []fieldpath.Path {
	index := path[len(path)-1].Index
	item := stated[index]
	if item == nil {
		return nil
	}
	found := []fieldpath.Path{path}
	twin := counterpart(index, stated, stored)
	if twin >= 0 {
		if found = lost(path, item, stored[twin], s); len(found) == 0 {
			return nil
		}
	}
	for i, other := range stored {
		if i != twin && len(lost(path, item, other, s)) == 0 {
			return nil
		}
	}
	return found
}

// counterpart finds the stored item that stands for a stated one: by its name, or else by its
// place in a list of the same length. It is -1 if there is none.
func counterpart(index int, stated, stored []any) int {
	if name := nameOf(stated[index]); name != "" {
		return slices.IndexFunc(stored, func(other any) bool { return nameOf(other) == name })
	}
	if len(stated) == len(stored) {
		return index
	}
	return -1
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
