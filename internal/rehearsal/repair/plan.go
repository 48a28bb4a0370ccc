// Package repair works out changes to the cluster that would let an upgrade succeed. It applies
// them to the sandbox and writes them as files, and never to the cluster.
package repair

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

// Plan holds repairs, in the order in which to make them. A nil one is empty.
type Plan struct {
	// original is a release record, and mended the same without the removed kinds.
	original, mended *unstructured.Unstructured
	removed          []string
	// patches clear what CRDs have kept from v1beta1.
	patches []*render.Object
	// crds are those of crds/ to apply.
	crds []*render.Object
}

// For returns the repairs that a deploy calls for.
func For(evidence *gate.Evidence) (*Plan, error) {
	plan := &Plan{}
	seen := sets.New[string]()
	for _, shipped := range evidence.CRDs {
		name := shipped.Object.Stated.GetName()
		if seen.Has(name) || shipped.Writer != "" && len(shipped.Leftovers) == 0 {
			continue
		}
		seen.Insert(name)
		if len(shipped.Leftovers) > 0 {
			plan.patches = append(plan.patches, leftoverPatch(shipped))
		}
		if shipped.IsStale() {
			plan.crds = append(plan.crds, shipped.Object)
		}
	}
	return plan, plan.mendRecord(evidence)
}

// leftoverPatch clears the flag. The server allows that only with a structural schema, so where
// the cluster's is not, the chart's goes in with it.
func leftoverPatch(shipped *gate.ShippedCRD) *render.Object {
	spec := map[string]any{"preserveUnknownFields": false}
	onlyTheFlag := len(shipped.Leftovers) == 1 && rules.KeepsUnknownFields(shipped.After.Object)
	if versions, found := fieldpath.Keys("spec", "versions").Get(shipped.Object.Stated.Object); found && !onlyTheFlag {
		spec["versions"] = versions
	}
	patch := *shipped.Object
	patch.Stated = &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	patch.Stated.SetGroupVersionKind(shipped.After.Object.GroupVersionKind())
	patch.Stated.SetName(shipped.After.Outline.Name)
	return &patch
}

func (p *Plan) mendRecord(evidence *gate.Evidence) (err error) {
	if !slices.ContainsFunc(evidence.Steps, rules.IsStranding) {
		return nil
	}
	options, m := evidence.Options, evidence.Mirror
	stored := m.Current(mirror.Ref{
		Resource: mirror.Records(options.ConfigMapDriver), Namespace: options.StorageNamespace,
		Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", options.Release, evidence.Run.StoredRevision),
	})
	if stored == nil {
		return nil
	}
	p.original = stored.DeepCopy()
	// Without these, kubectl can replace the record whenever it is run, and put the original back.
	p.original.SetResourceVersion("")
	p.original.SetManagedFields(nil)
	gone := sets.New[schema.GroupVersionKind]()
	for _, step := range evidence.Steps {
		if rules.IsStranding(step) && !p.applies(step.Stated.GroupVersionKind()) {
			gone.Insert(step.Stated.GroupVersionKind())
		}
	}
	p.mended, err = record.Without(p.original, func(object *unstructured.Unstructured) bool {
		if gone.Has(object.GroupVersionKind()) {
			p.removed = append(p.removed, rules.Identify(object).String())
		}
		return gone.Has(object.GroupVersionKind())
	})
	if len(p.removed) == 0 {
		p.mended = nil
	}
	return err
}

// applies reports whether the plan brings back a kind, so that the record can keep its objects.
func (p *Plan) applies(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(p.crds, func(object *render.Object) bool {
		definition, err := crd.From(object.Stated)
		return err == nil && definition.Spec.Group == kind.Group && definition.Spec.Names.Kind == kind.Kind && crd.Schema(definition, kind.Version) != nil
	})
}

// IsEmpty reports whether there is nothing to repair.
func (p *Plan) IsEmpty() bool {
	return p == nil || p.mended == nil && len(p.patches)+len(p.crds) == 0
}

// Apply makes the repairs in the sandbox, with the requests that their kubectl commands send.
func (p *Plan) Apply(ctx context.Context, m *mirror.Mirror, observer *gate.Observer) error {
	if p.IsEmpty() {
		return nil
	}
	if p.mended != nil {
		if err := m.Replace(ctx, mirror.Records(p.mended.GetKind() == "ConfigMap"), p.mended); err != nil {
			return err
		}
	}
	if err := observer.ApplyCRDs(ctx, mirror.MergePatch, p.patches); err != nil {
		return err
	}
	return observer.ApplyCRDs(ctx, mirror.Apply, p.crds)
}
