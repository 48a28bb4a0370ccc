package mirror

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Base is the part of a target that bears on every chart. It is stored before the server starts.
type Base struct {
	objects  []sandbox.Object
	webhooks []*unstructured.Unstructured
	params   []params
	// unreadable names what the user may not list.
	unreadable []string
}

// ReadBase reads the target's policies with their parameters, its classes and its webhooks.
func ReadBase(ctx context.Context, from target.Target) (*Base, error) {
	resources := []schema.GroupResource{
		admissionv1.Resource("validatingadmissionpolicies"), admissionv1.Resource("validatingadmissionpolicybindings"),
		admissionv1.Resource("mutatingadmissionpolicies"), admissionv1.Resource("mutatingadmissionpolicybindings"),
		admissionv1.Resource("validatingwebhookconfigurations"), admissionv1.Resource("mutatingwebhookconfigurations"),
		schedulingv1.Resource("priorityclasses"), nodev1.Resource("runtimeclasses"), storagev1.Resource("storageclasses"),
		networkingv1.Resource("servicecidrs"),
	}
	lists, errs := make([][]*unstructured.Unstructured, len(resources)), make([]error, len(resources))
	var group errgroup.Group
	for i, resource := range resources {
		if served, _, found := from.Facts().Resource(resource); found {
			group.Go(func() error {
				lists[i], errs[i] = target.All(ctx, from, target.Query{Resource: served})
				return nil
			})
		}
	}
	_ = group.Wait()
	base := &Base{}
	for i, resource := range resources {
		switch {
		case errors.Is(errs[i], target.ErrUnreadable):
			base.unreadable = append(base.unreadable, resource.Resource)
		case errs[i] != nil:
			return nil, errs[i]
		case IsWebhookConfiguration(resource):
			base.webhooks = append(base.webhooks, lists[i]...)
		default:
			base.objects = append(base.objects, seedsOf(resource.WithVersion(""), lists[i])...)
		}
	}
	// The server makes the default range itself, from its flags.
	base.objects = slices.DeleteFunc(base.objects, func(o sandbox.Object) bool {
		return o.GetKind() == "ServiceCIDR" && o.GetName() == "kubernetes" || isOurs(o.GetNamespace(), o.GetName())
	})
	return base, base.readParams(ctx, from)
}

// readParams leaves out a binding whose parameters are out of reach, as it would deny everything.
func (b *Base) readParams(ctx context.Context, from target.Target) error {
	listed := b.objects
	b.objects = nil
	for _, object := range listed {
		wanted, takesParams := paramsOf(object, listed)
		if takesParams {
			found, err := b.readParamsOf(ctx, from, wanted)
			if errors.Is(err, target.ErrUnreadable) {
				b.unreadable = append(b.unreadable, "the parameters of policy binding "+object.GetName())
				continue
			} else if err != nil {
				return fmt.Errorf("reading the parameters of policy binding %s: %w", object.GetName(), err)
			}
			b.objects = append(b.objects, found...)
		}
		b.objects = append(b.objects, object)
	}
	return nil
}

func (b *Base) readParamsOf(ctx context.Context, from target.Target, wanted params) ([]sandbox.Object, error) {
	resource, served, found := from.Facts().ResourceFor(wanted.kind.GroupKind())
	if !found {
		return nil, nil
	}
	wanted.resource, wanted.namespaced = resource.GroupResource().WithVersion(wanted.kind.Version), served.Namespaced
	var objects []sandbox.Object
	if !isBuiltInGroup(resource.Group) {
		definition, err := from.Get(ctx, CRDs, "", resource.GroupResource().String())
		if err != nil {
			return nil, err
		} else if definition == nil {
			return nil, target.ErrUnreadable
		}
		objects = seedsOf(CRDs, []*unstructured.Unstructured{withoutConversion(definition, wanted.kind.Version)})
	}
	if !wanted.perNamespace() {
		values, err := wanted.read(ctx, from, wanted.namespace)
		if err != nil {
			return nil, err
		}
		objects = append(objects, seedsOf(resource, values)...)
	}
	b.params = append(b.params, wanted)
	return objects, nil
}

// Objects is what to store before the server starts.
func (b *Base) Objects() []sandbox.Object {
	return b.objects
}

// Equal reports whether a sandbox that was started with one base can serve for the other.
func (b *Base) Equal(other *Base) bool {
	return reflect.DeepEqual(b.objects, other.objects)
}

func (b *Base) hasPolicies() bool {
	return slices.ContainsFunc(b.objects, func(o sandbox.Object) bool { return isPolicy(o.Resource) })
}
