package target

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// capture gathers a snapshot in steps, each of which reads in parallel.
type capture struct {
	from     Target
	facts    *Facts
	options  CaptureOptions
	included []schema.GroupResource
	haul     *haul
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// keep is the one place where an object enters in full, and so where secret data is held back.
func (c *capture) keep(resource schema.GroupResource, object *unstructured.Unstructured) {
	if isRecord(resource, object.GetLabels()) && !c.options.Releases && !c.options.Secrets {
		c.haul.keepName(resource, object)
		return
	}
	kept := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	metadata, _ := object.Object["metadata"].(map[string]any)
	kept.Object["metadata"] = maps.Clone(metadata)
	kept.SetResourceVersion("")
	c.haul.with(resource, func(g *gathered) { g.objects[keyOf(kept)] = kept })
}

// saveList falls back to one namespace for a user who may not list them all.
func (c *capture) saveList(ctx context.Context, query Query) error {
	resource := query.Resource.GroupResource()
	api, _ := c.facts.Serves(query.Resource)
	if !api.Namespaced {
		query.Namespace = ""
	}
	err := c.tryList(ctx, query)
	if err == nil {
		return nil
	}
	what := resource.String()
	if query.LabelSelector != "" {
		what += " labelled " + query.LabelSelector
	}
	own := c.ownNamespace()
	switch {
	case query.Namespace != "":
		what += " in namespace " + query.Namespace
	case errors.Is(err, ErrUnreadable) && api.Namespaced:
		query.Namespace = own
		if err := c.tryList(ctx, query); err == nil {
			what += " outside namespace " + own
		} else if !errors.Is(err, ErrUnreadable) {
			return c.haul.excuse(err, resource.Group, what)
		}
	case errors.Is(err, ErrUnreadable) && resource == namespaces && !query.MetadataOnly:
		if err := c.saveObject(ctx, reference{query.Resource, "", own}); err != nil {
			return err
		}
	}
	return c.haul.excuse(err, resource.Group, what)
}

func (c *capture) ownNamespace() string {
	return cmp.Or(c.options.Namespace, c.facts.Namespace)
}

func (c *capture) tryList(ctx context.Context, query Query) error {
	resource := query.Resource.GroupResource()
	err := c.from.List(ctx, query, func(object *unstructured.Unstructured) error {
		if query.MetadataOnly {
			c.haul.keepName(resource, object)
		} else {
			c.keep(resource, object)
		}
		return nil
	})
	if err == nil {
		c.haul.complete(resource, scope{Namespace: query.Namespace, Selector: query.LabelSelector})
	}
	return err
}

// reference names one object.
type reference struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (r reference) String() string {
	return r.resource.GroupResource().String() + " " + strings.TrimPrefix(objectKey(r.namespace, r.name), "/")
}

func (c *capture) saveObject(ctx context.Context, wanted reference) error {
	resource := wanted.resource.GroupResource()
	object, err := c.from.Get(ctx, wanted.resource, wanted.namespace, wanted.name)
	switch {
	case err != nil:
		return c.haul.excuse(err, resource.Group, wanted.String())
	case object != nil:
		c.keep(resource, object)
	default:
		c.haul.complete(resource, scope{Namespace: wanted.namespace, Name: wanted.name})
	}
	return nil
}
