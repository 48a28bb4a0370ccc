package refusal

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Mask returns a copy without the fields of the faults that mask, so that it can be tried again.
// List items are taken out, so later ones move up: Merge undoes that.
func Mask(object *unstructured.Unstructured, faults []Fault) *unstructured.Unstructured {
	content, _ := without(nil, object.Object, maskedPaths(faults)).(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

func maskedPaths(faults []Fault) (paths []fieldpath.Path) {
	for _, fault := range faults {
		if fault.Masks && len(fault.Path) > 0 {
			paths = append(paths, fault.Path)
		}
	}
	return paths
}

func includes(paths []fieldpath.Path, path fieldpath.Path) bool {
	return slices.ContainsFunc(paths, func(other fieldpath.Path) bool { return slices.Equal(path, other) })
}

func without(path fieldpath.Path, value any, masked []fieldpath.Path) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, child := range value {
			if at := path.Child(key); !includes(masked, at) {
				kept[key] = without(at, child, masked)
			}
		}
		return kept
	case []any:
		kept := make([]any, 0, len(value))
		for i, item := range value {
			if at := path.Item(i); !includes(masked, at) {
				kept = append(kept, without(at, item, masked))
			}
		}
		return kept
	}
	return value
}

// Merge adds to faults those that were read for Mask(object, faults). It gives them the indexes of
// the object itself, and drops those that the masking caused, such as a field now being required.
func Merge(faults, retried []Fault) []Fault {
	masked := maskedPaths(faults)
	merged := slices.Clone(faults)
	for _, fault := range retried {
		if len(fault.Path) > 0 {
			path := restoreIndexes(fault.Path, masked)
			fault.Message = path.String() + strings.TrimPrefix(fault.Message, fault.Path.String())
			fault.Path = path
		}
		if !slices.ContainsFunc(faults, fault.followsFrom) {
			merged = append(merged, fault)
		}
	}
	return merged
}

func (f Fault) followsFrom(earlier Fault) bool {
	if len(f.Path) == 0 || len(earlier.Path) == 0 || !earlier.Masks {
		return f.Message == earlier.Message
	}
	isParent := len(earlier.Path) == len(f.Path)+1 && earlier.Path.HasPrefix(f.Path)
	return f.Path.HasPrefix(earlier.Path) || isParent && earlier.Kind != UnknownField
}

func restoreIndexes(path fieldpath.Path, masked []fieldpath.Path) fieldpath.Path {
	path = slices.Clone(path)
	for depth := range path {
		for i := 0; path[depth].IsIndex && i <= path[depth].Index; i++ {
			if includes(masked, path[:depth].Item(i)) {
				path[depth].Index++
			}
		}
	}
	return path
}
