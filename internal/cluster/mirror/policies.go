package mirror

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/policy"
)

// params are a binding's, with the resource that holds them.
type params struct {
	policy.Params
	resource   schema.GroupVersionResource
	namespaced bool
}

// perNamespace says that the parameters come from the namespace of each request.
func (p params) perNamespace() bool {
	return p.namespaced && p.Namespace == ""
}

func (p params) read(ctx context.Context, from target.Target, namespace string) ([]*unstructured.Unstructured, error) {
	if p.Name == "" {
		query := target.Query{Resource: p.resource, Namespace: namespace, LabelSelector: p.Selector}
		return target.All(ctx, from, query)
	}
	object, err := from.Get(ctx, p.resource, namespace, p.Name)
	if err != nil || object == nil {
		return nil, err
	}
	return []*unstructured.Unstructured{object}, nil
}

// policies copies the parameters of the admission policies that are in force.
type policies struct {
	mirror *Mirror
	// all holds the policies and bindings, the newest first.
	all        []*unstructured.Unstructured
	params     []params
	namespaces []string
}

func newPolicies(m *Mirror) *policies {
	p := &policies{mirror: m, all: slices.Clone(m.Base.policies)}
	for _, wanted := range m.Base.params {
		p.follow(wanted)
	}
	return p
}

func (p *policies) follow(wanted params) {
	if p.params = append(p.params, wanted); wanted.namespaced {
		p.mirror.Lease.FollowParams(wanted.resource.GroupResource(), wanted.Kind)
	}
}

// enter is told of each namespace that is copied.
func (p *policies) enter(ctx context.Context, namespace string) error {
	p.namespaces = append(p.namespaces, namespace)
	for _, wanted := range p.params {
		if wanted.perNamespace() {
			if err := p.copy(ctx, wanted, namespace); err != nil {
				return err
			}
		}
	}
	return nil
}

// adopt takes in a policy or binding that is not in the base, whichever of the two came last.
func (p *policies) adopt(ctx context.Context, resource schema.GroupResource, added *unstructured.Unstructured) error {
	p.all = slices.Insert(p.all, 0, added)
	for _, binding := range p.all {
		bound, takesParams := policy.ParamsOf(binding, p.all)
		entry, served := p.mirror.CRDs.APIs().Find(bound.Kind)
		wanted := params{bound, entry.Resource, entry.Namespaced}
		if !takesParams || !served || slices.Contains(p.params, wanted) {
			continue
		}
		if _, err := p.mirror.CRDs.Serve(ctx, entry.Resource); err != nil {
			return err
		}
		p.follow(wanted)
		namespaces := []string{wanted.Namespace}
		if wanted.perNamespace() {
			namespaces = p.namespaces
		}
		if err := p.copy(ctx, wanted, namespaces...); err != nil {
			return err
		}
	}
	// This puts the parameters' canaries in place, which keep their informers alive.
	return p.mirror.Lease.Settle(ctx, resource)
}

func (p *policies) copy(ctx context.Context, wanted params, namespaces ...string) error {
	for _, namespace := range namespaces {
		found, err := wanted.read(ctx, p.mirror.State.Target, namespace)
		for i := 0; err == nil && i < len(found); i++ {
			err = p.mirror.keep(ctx, RefTo(wanted.resource, found[i]), found[i])
		}
		for key, assumed := range p.mirror.State.assumed {
			if key.Resource == wanted.resource.GroupResource() && key.Namespace == namespace {
				if err := p.mirror.keep(ctx, RefTo(wanted.resource, assumed), assumed); err != nil {
					return err
				}
			}
		}
		err = p.mirror.Gaps.Tolerate(err, evidence.GapState, "a policy's "+wanted.Kind.Kind+" parameters")
		if err != nil {
			return err
		}
	}
	return nil
}
