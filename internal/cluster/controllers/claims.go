package controllers

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
)

// Bind gives a claim the status of one that has its volume, without which its size cannot change.
// It leaves any other object alone.
func (c Controllers) Bind(ctx context.Context, ref mirror.Ref) error {
	claim := c.Mirror.State.Known(ref)
	if claim == nil || ref.Resource.GroupResource() != corev1.Resource("persistentvolumeclaims") {
		return nil
	}
	claim = claim.DeepCopy()
	size, _, err := unstructured.NestedMap(claim.Object, "spec", "resources", "requests")
	claim.Object["status"] = map[string]any{"phase": string(corev1.ClaimBound), "capacity": size}
	return errors.Join(err, c.Mirror.Seed(ctx, ref.Resource, claim), c.Mirror.Wrote(ctx, ref, claim))
}
