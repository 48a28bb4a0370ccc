package mirror

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/sandbox"
)

// params are the objects that a policy binding passes to its policy.
type params struct {
	kind                      schema.GroupVersionKind
	resource                  schema.GroupVersionResource
	namespaced                bool
	namespace, name, selector string
}

func isPolicy(resource schema.GroupResource) bool {
	return resource.Group == admissionv1.GroupName && strings.Contains(resource.Resource, "admissionpolic")
}

// policyFields are those that validating and mutating policies and bindings have in common.
type policyFields struct {
	Spec struct {
		ParamKind  *admissionv1.ParamKind `json:"paramKind"`
		PolicyName string                 `json:"policyName"`
		ParamRef   *admissionv1.ParamRef  `json:"paramRef"`
	} `json:"spec"`
}

func fieldsOfPolicy(object *unstructured.Unstructured) (fields policyFields) {
	// A stored policy has these types, so an error cannot occur.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields)
	return fields
}

// paramsOf returns what a binding asks for, if its policy is among the objects.
func paramsOf(binding sandbox.Object, objects []sandbox.Object) (params, bool) {
	policyKind, isBinding := strings.CutSuffix(binding.GetKind(), "Binding")
	if !isBinding || !isPolicy(binding.Resource) {
		return params{}, false
	}
	spec := fieldsOfPolicy(binding.Unstructured).Spec
	at := slices.IndexFunc(objects, func(o sandbox.Object) bool { return o.GetKind() == policyKind && o.GetName() == spec.PolicyName })
	if at < 0 || spec.ParamRef == nil {
		return params{}, false
	}
	kind := fieldsOfPolicy(objects[at].Unstructured).Spec.ParamKind
	if kind == nil {
		return params{}, false
	}
	wanted := params{kind: schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind), namespace: spec.ParamRef.Namespace, name: spec.ParamRef.Name}
	if selector, err := metav1.LabelSelectorAsSelector(spec.ParamRef.Selector); err == nil {
		wanted.selector = selector.String()
	}
	return wanted, true
}

// perNamespace says that the parameters come from the namespace of each request.
func (p params) perNamespace() bool {
	return p.namespaced && p.namespace == ""
}

func (p params) read(ctx context.Context, from target.Target, namespace string) ([]*unstructured.Unstructured, error) {
	if p.name == "" {
		return target.All(ctx, from, target.Query{Resource: p.resource, Namespace: namespace, LabelSelector: p.selector})
	}
	object, err := from.Get(ctx, p.resource, namespace, p.name)
	if err != nil || object == nil {
		return nil, err
	}
	return []*unstructured.Unstructured{object}, nil
}

// adoptPolicy copies the parameters for a binding that is not in the base, whichever of the
// binding and its policy came last.
func (m *Mirror) adoptPolicy(ctx context.Context, added sandbox.Object) error {
	if m.lacksSchemasFor(added) {
		return ErrNeedsOpenAPI
	}
	m.ownPolicies = true
	m.policies = append([]sandbox.Object{added}, m.policies...)
	for _, binding := range m.policies {
		wanted, takesParams := paramsOf(binding, m.policies)
		if !takesParams || binding.Unstructured != added.Unstructured && fieldsOfPolicy(binding.Unstructured).Spec.PolicyName != added.GetName() {
			continue
		}
		entry, served := m.Catalog.Find(wanted.kind)
		// The server caches how kinds map, and stops a parameter's informer for good with its policy.
		m.spent = m.spent || !served || !entry.Namespaced || !isBuiltInGroup(wanted.kind.Group)
		if !served {
			continue
		}
		wanted.resource, wanted.namespaced = entry.Resource, entry.Namespaced
		m.params = append(m.params, wanted)
		if _, err := m.Serve(ctx, entry.Resource); err != nil {
			return err
		}
		m.follow(wanted)
		namespaces := []string{wanted.namespace}
		if wanted.perNamespace() {
			namespaces = m.namespaces.UnsortedList()
		}
		for _, namespace := range namespaces {
			if err := m.copyParams(ctx, wanted, namespace); err != nil {
				return err
			}
		}
	}
	// This puts the parameters' canaries in place, which keep their informers alive.
	return m.Sandbox.Settle(ctx, added.Resource)
}

// lacksSchemasFor is true of a mutating policy in a sandbox without OpenAPI, which it patches by.
func (s *Site) lacksSchemasFor(object sandbox.Object) bool {
	return !s.publishesOpenAPI && object.Resource == admissionv1.Resource("mutatingadmissionpolicies")
}

func (m *Mirror) follow(wanted params) {
	if wanted.namespaced {
		m.Sandbox.FollowParams(wanted.resource.GroupResource(), wanted.kind)
	}
}

func (m *Mirror) copyParams(ctx context.Context, wanted params, namespace string) error {
	objects, err := wanted.read(ctx, m.target, namespace)
	if err != nil {
		return m.tolerate(err, GapState, "a policy's "+wanted.kind.Kind+" parameters")
	}
	return m.keepAll(ctx, wanted.resource, objects)
}
