package target

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// saveSchemas covers the kinds that a chart could create and that no saved CRD describes.
func (c *capture) saveSchemas(ctx context.Context) error {
	var kinds []schema.GroupVersionKind
	for _, list := range c.facts.Resources {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, api := range list.APIResources {
			if !isSubresource(api) && slices.Contains(api.Verbs, "create") && c.definition(groupVersion.WithResource(api.Name).GroupResource()) == nil {
				kinds = append(kinds, groupVersion.WithKind(api.Kind))
			}
		}
	}
	c.file.Schemas, c.file.Fields, c.file.Shapes = map[string]*props{}, map[string]string{}, shapes{}
	return inParallel(ctx, kinds, func(ctx context.Context, kind schema.GroupVersionKind) error {
		published, err := c.from.Schema(ctx, kind)
		if err != nil {
			return c.excuse(err, kind.Group, "the schemas of "+kind.GroupVersion().String())
		}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if isBuiltIn(kind.Group) {
			c.file.Fields[kindKey(kind)] = c.file.Shapes.add(published)
		} else {
			c.file.Schemas[kindKey(kind)] = published
		}
		return nil
	})
}
