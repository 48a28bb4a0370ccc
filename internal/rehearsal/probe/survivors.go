package probe

import (
	"bytes"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// formerOf returns an object as the last deploy stated it, or nil if that makes no difference.
func (p probe) formerOf(entry *evidence.Entry) *unstructured.Unstructured {
	name := workload.TargetOf(entry.Stated)
	at := slices.IndexFunc(p.Output.Former, func(former *render.Object) bool {
		return former.Stated.GetName() == name.Name && workload.TargetOf(former.Stated) == name
	})
	if at < 0 || entry.Before == nil || p.Output.Former[at].Text == entry.Text || crd.Is(entry.Stated) {
		return nil
	}
	return p.Output.Former[at].Stated
}

// survivors returns what the former object states, the new one does not, and the stored one still has.
func (p probe) survivors(former *unstructured.Unstructured, entry *evidence.Entry) []fieldpath.Path {
	if former == nil {
		return nil
	}
	var removed []fieldpath.Path
	for _, path := range fields.Lost(former, entry.Sent) {
		// Each key of a Secret goes or stays by itself.
		if keys, _ := former.Object[path[0].Key].(map[string]any); len(path) == 1 && former.GetKind() == "Secret" {
			for _, key := range slices.Sorted(maps.Keys(keys)) {
				removed = append(removed, path.Child(key))
			}
		} else {
			removed = append(removed, path)
		}
	}
	gone := fields.Lost(former, entry.Stored)
	return lists.Filter(removed, func(path fieldpath.Path) bool {
		// A field with a new value that did not arrive is lost in the merge.
		restated, _ := path.Get(entry.Sent.Object)
		return !overlaps(path, gone) && (restated == nil || restated == "") && !p.mayBeHandedOver(entry, path)
	})
}

// mayBeHandedOver is true where a server-side apply may have left a field to another manager, as replicas to an
// autoscaler.
func (p probe) mayBeHandedOver(entry *evidence.Entry, path fieldpath.Path) bool {
	name := `"f:` + path[len(path)-1].Key + `"`
	return slices.ContainsFunc(entry.Stored.GetManagedFields(), func(manager metav1.ManagedFieldsEntry) bool {
		return manager.FieldsV1 != nil && p.Output.ServerSide &&
			bytes.Contains(manager.FieldsV1.GetRawBytes(), []byte(name))
	})
}

func overlaps(path fieldpath.Path, others []fieldpath.Path) bool {
	return slices.ContainsFunc(others, func(other fieldpath.Path) bool {
		return path.HasPrefix(other) || other.HasPrefix(path)
	})
}
