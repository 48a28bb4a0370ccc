package refusal

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// withoutEchoes drops the causes that will go away when another one is mended.
func withoutEchoes(causes []cause, object *unstructured.Unstructured) []cause {
	var kept []cause
	for _, c := range causes {
		isEcho := slices.ContainsFunc(causes, func(other cause) bool { return c.echoes(other, object) })
		if !isEcho && !slices.ContainsFunc(kept, c.repeatsLabel) {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		return causes
	}
	return kept
}

func (c cause) echoes(other cause, object *unstructured.Unstructured) bool {
	if c.field == other.field && c.detail == other.detail {
		return false
	}
	switch {
	case strings.HasPrefix(c.detail, "some validation rules were not checked"):
		return true
	case c.isDefaultedFrom(other, object):
		return true
	case strings.Contains(c.detail, "invalid label selector"):
		return other.path.HasPrefix(c.path)
	case strings.Contains(c.detail, "`selector` does not match template `labels`"):
		return inSelector(other.path) && !immutable.MatchString(other.detail)
	case c.label == "Required value" && strings.HasSuffix(c.field, "spec.containers"):
		// With a bad selector, the server validates an empty template in place of the real one.
		stated, _ := c.path.Get(object.Object)
		containers, _ := stated.([]any)
		return len(containers) > 0
	case c.label == "Not found" && strings.Contains(c.field, ".volume"):
		// The server forgets a volume that has a fault, and then misses it for each mount.
		return volumeName(other.path, object) == unquote(c.value)
	case strings.HasPrefix(c.field, "status.storedVersions") && !strings.Contains(c.field, "["):
		return strings.HasPrefix(other.field, "spec.versions")
	}
	return inSelector(c.path) && !inSelector(other.path) && c.repeatsLabel(other)
}

// isDefaultedFrom is true of a field that the server filled in from a bad sibling, as targetPort from port.
func (c cause) isDefaultedFrom(other cause, object *unstructured.Unstructured) bool {
	if len(c.path) == 0 || len(c.path) != len(other.path) || !other.path.HasPrefix(c.path[:len(c.path)-1]) {
		return false
	}
	return !has(object, c.path) && has(object, other.path) &&
		c.value != "" && c.value == other.value && c.detail == other.detail
}

func (c cause) repeatsLabel(other cause) bool {
	return isLabel(c.path) && isLabel(other.path) && c.path[len(c.path)-1] == other.path[len(other.path)-1] &&
		c.value == other.value && c.detail == other.detail
}

func isLabel(path fieldpath.Path) bool {
	return len(path) > 1 && slices.Contains([]string{"labels", "matchLabels", "selector"}, path[len(path)-2].Key)
}

func inSelector(path fieldpath.Path) bool {
	return slices.Contains(path, fieldpath.Step{Key: "selector"})
}

// volumeName is the name of the volume that a path leads into, if any.
func volumeName(path fieldpath.Path, object *unstructured.Unstructured) any {
	at := slices.Index(path, fieldpath.Step{Key: "volumes"})
	if at < 0 || at+2 > len(path) {
		return nil
	}
	name, _ := path[:at+2].Child("name").Get(object.Object)
	return name
}
