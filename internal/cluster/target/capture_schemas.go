package target

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// saveSchemas covers the kinds that a chart could create and that no saved CRD describes.
func (c *capture) saveSchemas(ctx context.Context) error {
	var kinds []schema.GroupVersionKind
	c.facts.each(func(resource schema.GroupVersionResource, api metav1.APIResource) {
		if slices.Contains(api.Verbs, "create") && c.haul.definition(resource.GroupResource()) == nil {
			kinds = append(kinds, resource.GroupVersion().WithKind(api.Kind))
		}
	})
	return inParallel(ctx, kinds, func(ctx context.Context, kind schema.GroupVersionKind) error {
		published, err := c.from.Schema(ctx, kind)
		if err != nil {
			return c.haul.excuse(err, kind.Group, "the schemas of "+kind.GroupVersion().String())
		}
		c.haul.keepSchema(kind, published)
		return nil
	})
}
