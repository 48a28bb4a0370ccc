package workload

import (
	"maps"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// expand returns the paths below start that exist and fit a dotted pattern. In it, * is every item
// or key, and a|b is either key.
func expand(root any, start fieldpath.Path, pattern string) []fieldpath.Path {
	paths := []fieldpath.Path{start}
	for part := range strings.SplitSeq(pattern, ".") {
		var next []fieldpath.Path
		for _, path := range paths {
			switch node, _ := path.Get(root); node := node.(type) {
			case []any:
				for i := 0; i < len(node) && part == "*"; i++ {
					next = append(next, path.Item(i))
				}
			case map[string]any:
				keys := strings.Split(part, "|")
				if part == "*" {
					keys = slices.Sorted(maps.Keys(node))
				}
				for _, key := range keys {
					if node[key] != nil {
						next = append(next, path.Child(key))
					}
				}
			}
		}
		paths = next
	}
	return paths
}

func textAt(root any, path fieldpath.Path) string {
	value, _ := path.Get(root)
	text, _ := value.(string)
	return text
}

// sibling returns the path of another key in the same map.
func sibling(path fieldpath.Path, key string) fieldpath.Path {
	return path[:len(path)-1].Child(key)
}
