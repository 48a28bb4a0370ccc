package target

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	ownerLabel     = "owner"
	recordOwner    = "helm"
)

// stub is an entry of the name index. It keeps no annotations but Helm's: others, such as
// kubectl's last applied configuration, can hold a Secret's data.
type stub struct {
	Namespace   string            `json:"namespace,omitempty"`
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func newStub(resource schema.GroupResource, object *unstructured.Unstructured) stub {
	all := object.GetLabels()
	return stub{
		Namespace: object.GetNamespace(), Name: object.GetName(),
		Labels:      pick(all, keptLabels(resource, all)...),
		Annotations: pick(object.GetAnnotations(), "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
	}
}

func keptLabels(resource schema.GroupResource, objectLabels map[string]string) []string {
	if isRecord(resource, objectLabels) {
		return []string{managedByLabel, ownerLabel, "name", "status", "version"}
	}
	return []string{managedByLabel}
}

func canBeRecord(resource schema.GroupResource) bool {
	return resource == secrets || resource == configMaps
}

func isRecord(resource schema.GroupResource, objectLabels map[string]string) bool {
	return canBeRecord(resource) && objectLabels[ownerLabel] == recordOwner
}

// pick changes the map, which is a copy when it comes from an unstructured object.
func pick(all map[string]string, keys ...string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return all
}

func (s stub) object(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(s.Namespace)
	object.SetName(s.Name)
	object.SetLabels(s.Labels)
	object.SetAnnotations(s.Annotations)
	return object
}

// matches judges by the labels that were kept. It is not sure where a dropped one would decide.
func (s stub) matches(resource schema.GroupResource, requirements labels.Requirements) (may, sure bool) {
	kept := keptLabels(resource, s.Labels)
	sure = true
	for _, requirement := range requirements {
		known := slices.Contains(kept, requirement.Key()) || canBeRecord(resource) && asksForRecords(requirement)
		if known && !requirement.Matches(labels.Set(s.Labels)) {
			return false, true
		}
		sure = sure && known
	}
	return true, sure
}

func asksForRecords(requirement labels.Requirement) bool {
	return essence(requirement) == ownerLabel+" in "+recordOwner
}

// essence spells the equal forms of a requirement alike.
func essence(requirement labels.Requirement) string {
	values := requirement.ValuesUnsorted()
	equalities := []selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}
	if len(values) == 1 && slices.Contains(equalities, requirement.Operator()) {
		return requirement.Key() + " in " + values[0]
	}
	return requirement.String()
}
