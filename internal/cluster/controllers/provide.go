package controllers

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
)

// ProvideFor copies a Pod's ServiceAccount, and makes up what cannot be read, so that no Pod is
// refused for what the user may not see.
func (c Controllers) ProvideFor(ctx context.Context, pod *unstructured.Unstructured) error {
	m := c.Mirror
	spec := func(field string) string {
		value, _, _ := unstructured.NestedString(pod.Object, "spec", field)
		return value
	}
	for resource, class := range map[string]*unstructured.Unstructured{
		"priorityclasses": mirror.NewObject("scheduling.k8s.io/v1", "PriorityClass", "", spec("priorityClassName")),
		"runtimeclasses":  mirror.NewObject("node.k8s.io/v1", "RuntimeClass", "", spec("runtimeClassName")),
	} {
		ref := mirror.RefTo(class.GroupVersionKind().GroupVersion().WithResource(resource), class)
		if !ref.IsNameable() || !slices.Contains(m.Base.Unreadable, resource) {
			continue
		}
		existing, err := m.Client.Get(ctx, ref)
		if err == nil && existing == nil {
			err = m.Seed(ctx, ref.Resource, class)
		}
		if err != nil {
			return err
		}
	}
	name := cmp.Or(spec("serviceAccountName"), spec("serviceAccount"), "default")
	account := mirror.NewObject("v1", "ServiceAccount", pod.GetNamespace(), name)
	ref := mirror.RefTo(mirror.ServiceAccounts, account)
	existing, err := m.Fetch(ctx, ref)
	// A controller gives every namespace its default account.
	if err == nil && (existing != nil || name != "default" || !ref.IsNameable()) {
		return nil
	} else if err := m.Gaps.Tolerate(err, evidence.GapState, ref.String()); err != nil {
		return err
	}
	return m.Supply(ctx, ref.Resource, account)
}
