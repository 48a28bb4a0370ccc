// Package fieldpath finds the fields that the server names inside the objects that it judged.
package fieldpath

import (
	"slices"
	"strconv"
	"strings"
)

// Step is a list index when IsIndex is set, and otherwise a map key.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// Path leads from the root of a decoded JSON document to one of its values.
type Path []Step

// Keys makes a path of map keys.
func Keys(keys ...string) Path {
	path := make(Path, len(keys))
	for i, key := range keys {
		path[i] = Step{Key: key}
	}
	return path
}

// Child returns a copy of the path that goes on to a map key.
func (p Path) Child(key string) Path {
	return append(slices.Clip(p), Step{Key: key})
}

// Item returns a copy of the path that goes on to a list index.
func (p Path) Item(index int) Path {
	return append(slices.Clip(p), Step{Index: index, IsIndex: true})
}

// HasPrefix reports whether p is prefix or lies below it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// String uses Kubernetes' notation: spec.ports[0].name, metadata.labels[example.com/tier].
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.IsIndex:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case strings.ContainsAny(step.Key, ".[]"):
			text.WriteString("[" + step.Key + "]")
		case i > 0:
			text.WriteString("." + step.Key)
		default:
			text.WriteString(step.Key)
		}
	}
	return text.String()
}

// Get returns the value at the path.
func (p Path) Get(root any) (any, bool) {
	for _, step := range p {
		var found bool
		if root, found = step.from(root); !found {
			return nil, false
		}
	}
	return root, true
}

func (s Step) from(node any) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		value, found := node[s.Key]
		return value, found && !s.IsIndex
	case []any:
		if s.IsIndex && s.Index >= 0 && s.Index < len(node) {
			return node[s.Index], true
		}
	}
	return nil, false
}

// Set puts a value at a path of keys, with new maps where it meets none.
func (p Path) Set(root map[string]any, value any) {
	for _, step := range p[:len(p)-1] {
		below, isMap := root[step.Key].(map[string]any)
		if !isMap {
			below = map[string]any{}
			root[step.Key] = below
		}
		root = below
	}
	root[p[len(p)-1].Key] = value
}

// Remove deletes a map key, or blanks a list item so that the later indexes stay true.
func (p Path) Remove(root any) bool {
	if _, found := p.Get(root); !found || len(p) == 0 {
		return false
	}
	parent, _ := p[:len(p)-1].Get(root)
	switch parent := parent.(type) {
	case map[string]any:
		delete(parent, p[len(p)-1].Key)
	case []any:
		parent[p[len(p)-1].Index] = nil
	}
	return true
}
