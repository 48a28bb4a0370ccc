package target

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// parameterUse has the fields that policies and bindings of both kinds use for parameters.
type parameterUse struct {
	Spec struct {
		ParamKind  *admissionv1.ParamKind `json:"paramKind"`
		PolicyName string                 `json:"policyName"`
		ParamRef   *admissionv1.ParamRef  `json:"paramRef"`
	} `json:"spec"`
}

func (c *capture) saveParameters(ctx context.Context) error {
	for _, family := range []string{"validating", "mutating"} {
		kinds := map[string]*admissionv1.ParamKind{}
		for _, resource := range []string{family + "admissionpolicies", family + "admissionpolicybindings"} {
			for _, object := range c.held(schema.GroupResource{Group: admissionGroup, Resource: resource}) {
				var use parameterUse
				if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &use); err != nil {
					return fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
				}
				if use.Spec.ParamKind != nil {
					kinds[object.GetName()] = use.Spec.ParamKind
				} else if kind := kinds[use.Spec.PolicyName]; kind != nil && use.Spec.ParamRef != nil {
					if err := c.saveParameter(ctx, object.GetName(), kind, use.Spec.ParamRef); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (c *capture) saveParameter(ctx context.Context, binding string, kind *admissionv1.ParamKind, ref *admissionv1.ParamRef) error {
	resource, api, served := c.closest(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind))
	what := "the parameters of binding " + binding
	switch {
	case !served:
		return nil
	case resource.GroupResource() == secrets && !c.options.Secrets:
		c.gap("%s: Secrets, which only --secrets saves", what)
		return nil
	case ref.Name == "":
		selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return c.saveList(ctx, Query{Resource: resource, Namespace: ref.Namespace, LabelSelector: selector.String()})
	case !api.Namespaced:
		return c.saveObject(ctx, reference{resource, "", ref.Name})
	case ref.Namespace != "":
		return c.saveObject(ctx, reference{resource, ref.Namespace, ref.Name})
	}
	// Each namespace may have its own.
	var found []reference
	err := c.from.List(ctx, Query{Resource: resource, MetadataOnly: true}, func(object *unstructured.Unstructured) error {
		if object.GetName() == ref.Name {
			found = append(found, reference{resource, object.GetNamespace(), ref.Name})
		}
		return nil
	})
	if err != nil {
		if err := c.excuse(err, resource.Group, what+" outside namespace "+c.ownNamespace()); err != nil {
			return err
		}
		return c.saveObject(ctx, reference{resource, c.ownNamespace(), ref.Name})
	}
	if len(found) == 0 {
		c.complete(resource.GroupResource(), scope{Name: ref.Name})
	}
	return inParallel(ctx, found, c.saveObject)
}

// closest finds a kind's resource at that version, or else at the preferred one.
func (c *capture) closest(kind schema.GroupVersionKind) (schema.GroupVersionResource, metav1.APIResource, bool) {
	resource, api, served := c.facts.ResourceFor(kind.GroupKind())
	exact := kind.GroupVersion().WithResource(resource.Resource)
	if _, found := c.facts.Serves(exact); found {
		return exact, api, true
	}
	return resource, api, served
}
