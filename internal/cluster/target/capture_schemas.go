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
		if slices.Contains(api.Verbs, "create") && c.definition(resource.GroupResource()) == nil {
			kinds = append(kinds, resource.GroupVersion().WithKind(api.Kind))
		}
	})
	c.file.Schemas, c.file.Fields, c.file.Shapes = map[string]*props{}, map[string]string{}, shapes{}
	return inParallel(ctx, kinds, func(ctx context.Context, kind schema.GroupVersionKind) error {
		published, err := c.from.Schema(ctx, kind)
		if err != nil {
			return c.excuse(err, kind.Group, "the schemas of "+kind.GroupVersion().String())
		}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if IsBuiltIn(kind.Group) {
			c.file.Fields[kindKey(kind)] = c.file.Shapes.add(published)
		} else {
			c.file.Schemas[kindKey(kind)] = published
		}
		return nil
	})
}
