package target

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/policy"
)

func (c *capture) saveParameters(ctx context.Context) error {
	var objects []*unstructured.Unstructured
	for _, resource := range decisive() {
		if policy.Is(resource) {
			objects = append(objects, c.haul.held(resource)...)
		}
	}
	for _, object := range objects {
		if params, found := policy.ParamsOf(object, objects); found {
			if err := c.saveParameter(ctx, params); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *capture) saveParameter(ctx context.Context, params policy.Params) error {
	resource, api, served := c.facts.closest(params.Kind)
	what := "the parameters of binding " + params.Binding
	switch {
	case !served:
		return nil
	case resource.GroupResource() == secrets && !c.options.Secrets:
		c.haul.gap("%s: Secrets, which only --secrets saves", what)
		return nil
	case params.Name == "":
		return c.saveList(ctx, Query{Resource: resource, Namespace: params.Namespace, LabelSelector: params.Selector})
	case !api.Namespaced:
		return c.saveObject(ctx, reference{resource, "", params.Name})
	case params.Namespace != "":
		return c.saveObject(ctx, reference{resource, params.Namespace, params.Name})
	}
	// Each namespace may have its own.
	var found []reference
	names := Query{Resource: resource, MetadataOnly: true}
	err := c.from.List(ctx, names, func(object *unstructured.Unstructured) error {
		if object.GetName() == params.Name {
			found = append(found, reference{resource, object.GetNamespace(), params.Name})
		}
		return nil
	})
	if err != nil {
		if err := c.haul.excuse(err, resource.Group, what+" outside namespace "+c.ownNamespace()); err != nil {
			return err
		}
		return c.saveObject(ctx, reference{resource, c.ownNamespace(), params.Name})
	}
	if len(found) == 0 {
		c.haul.complete(resource.GroupResource(), scope{Name: params.Name})
	}
	return inParallel(ctx, found, c.saveObject)
}
