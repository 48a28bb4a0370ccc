// Package repair works out changes to the cluster that would let an upgrade succeed. It gives them
// as operations for the sandbox and as files, and never makes them in the cluster.
package repair

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// Set holds repairs, in the order in which to make them.
type Set struct {
	// original is a release record, and mended the same without the removed kinds.
	original, mended *unstructured.Unstructured
	removed          []string
	// patches clear what CRDs have kept from v1beta1.
	patches []*render.Object
	// crds are those of crds/ to apply.
	crds []*render.Object
}

// For returns the repairs that a deploy calls for.
func For(e *evidence.Evidence) (*Set, error) {
	s := &Set{}
	seen := sets.New[string]()
	for _, shipped := range e.CRDs {
		name := shipped.Object.Stated.GetName()
		if seen.Has(name) || shipped.Writer != "" && len(shipped.Leftovers) == 0 {
			continue
		}
		seen.Insert(name)
		if len(shipped.Leftovers) > 0 {
			s.patches = append(s.patches, leftoverPatch(shipped))
		}
		if shipped.IsStale() {
			s.crds = append(s.crds, shipped.Object)
		}
	}
	return s, s.mendRecord(e)
}

// leftoverPatch clears the flag. The server allows that only with a structural schema, so where
// the cluster's is not, the chart's goes in with it.
func leftoverPatch(shipped *evidence.ShippedCRD) *render.Object {
	spec := map[string]any{"preserveUnknownFields": false}
	onlyTheFlag := len(shipped.Leftovers) == 1 && crd.KeepsUnknownFields(shipped.After.Object)
	versions, found := fieldpath.Keys("spec", "versions").Get(shipped.Object.Stated.Object)
	if found && !onlyTheFlag {
		spec["versions"] = versions
	}
	patch := *shipped.Object
	patch.Stated = &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	patch.Stated.SetGroupVersionKind(shipped.After.Object.GroupVersionKind())
	patch.Stated.SetName(shipped.After.Outline.Name)
	return &patch
}

func (s *Set) mendRecord(e *evidence.Evidence) (err error) {
	gone := sets.New[schema.GroupVersionKind]()
	for _, entry := range e.Journal {
		if entry.IsStranding() && !s.applies(entry.Stated.GroupVersionKind()) {
			gone.Insert(entry.Stated.GroupVersionKind())
		}
	}
	if gone.Len() == 0 || e.Record == nil {
		return nil
	}
	s.original = e.Record.DeepCopy()
	// Without these, kubectl can replace the record whenever it is run, and put the original back.
	s.original.SetResourceVersion("")
	s.original.SetManagedFields(nil)
	s.mended, err = record.Without(s.original, func(object *unstructured.Unstructured) bool {
		if gone.Has(object.GroupVersionKind()) {
			s.removed = append(s.removed, evidence.Identify(object).String())
		}
		return gone.Has(object.GroupVersionKind())
	})
	if len(s.removed) == 0 {
		s.mended = nil
	}
	return err
}

// applies reports whether the set brings back a kind, so that the record can keep its objects.
func (s *Set) applies(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(s.crds, func(object *render.Object) bool {
		definition, err := crd.From(object.Stated)
		return err == nil && crd.Kind(object.Stated) == kind.GroupKind() && crd.Schema(definition, kind.Version) != nil
	})
}

// Ops are the requests that the repairs' kubectl commands send. There are none if nothing needs repair.
func (s *Set) Ops(release plan.Release) (ops []plan.Op) {
	add := func(method plan.Method, objects ...*render.Object) {
		if len(objects) > 0 {
			ops = append(ops, plan.Op{
				Action: plan.Apply, Role: plan.Prelude, Release: release, Method: method, Objects: objects,
			})
		}
	}
	if s.mended != nil {
		resource := record.Resource(release.Options.ConfigMapDriver)
		add(plan.Replace, &render.Object{Phase: render.PhaseRecord, Item: -1, Stated: s.mended, Resource: resource})
	}
	add(plan.MergePatch, s.patches...)
	add(plan.ServerSideApply, s.crds...)
	return ops
}
