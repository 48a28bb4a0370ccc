package webhook

import (
	"cmp"
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
)

// Request is one write.
type Request struct {
	Operation admission.Operation
	Resource  schema.GroupVersionResource
	// Object is nil for a delete, and OldObject for a create. One that has no namespace is cluster-scoped.
	Object, OldObject *unstructured.Unstructured
	NamespaceLabels   map[string]string
	User              authenticationv1.UserInfo
}

// Matches reports whether the server would call the webhook. It is not certain when a rule names
// another version of the resource, or when a match condition fails or needs the authorizer.
func (h *Hook) Matches(ctx context.Context, request Request) (matches, certain bool) {
	attributes := request.attributes()
	if rules.IsExemptAdmissionConfigurationResource(attributes) || !h.selectsNamespace(request) ||
		!h.selectsObject(request) {
		return false, true
	}
	matches, certain = h.matchesRules(attributes)
	if !matches || h.conditions == nil {
		return matches, certain
	}
	result := h.conditions().Match(ctx, &admission.VersionedAttributes{
		Attributes:         attributes,
		VersionedKind:      attributes.GetKind(),
		VersionedObject:    admission.NewLazyObject(attributes.GetObject()),
		VersionedOldObject: admission.NewLazyObject(attributes.GetOldObject()),
	}, nil, nil)
	if result.Error != nil {
		return true, false
	}
	return result.Matches, certain
}

func (h *Hook) matchesRules(attributes admission.Attributes) (matches, certain bool) {
	for _, rule := range h.rules {
		matcher := rules.Matcher{Rule: rule, Attr: attributes}
		if matcher.Matches() {
			return true, true
		}
		// Whether the rule's own version is served is not known here.
		matcher.Rule.APIVersions = []string{"*"}
		matches = matches || h.equivalent && matcher.Matches()
	}
	return matches, !matches
}

func (h *Hook) selectsNamespace(request Request) bool {
	object := request.subject()
	name, stated := object.GetNamespace(), request.NamespaceLabels
	if request.Resource.GroupResource() == corev1.Resource("namespaces") {
		name, stated = object.GetName(), object.GetLabels()
	} else if name == "" {
		return true
	}
	// The server gives every namespace this label.
	return h.namespaces.Matches(labels.Merge(stated, labels.Set{corev1.LabelMetadataName: name}))
}

func (h *Hook) selectsObject(request Request) bool {
	selects := func(object *unstructured.Unstructured) bool {
		return object != nil && h.objects.Matches(labels.Set(object.GetLabels()))
	}
	return h.objects.Empty() || selects(request.Object) || selects(request.OldObject)
}

func (r Request) subject() *unstructured.Unstructured {
	return cmp.Or(r.Object, r.OldObject, &unstructured.Unstructured{})
}

func (r Request) attributes() admission.Attributes {
	who := &user.DefaultInfo{
		Name: r.User.Username, UID: r.User.UID, Groups: r.User.Groups, Extra: map[string][]string{},
	}
	for key, values := range r.User.Extra {
		who.Extra[key] = values
	}
	subject := r.subject()
	return admission.NewAttributesRecord(orNil(r.Object), orNil(r.OldObject), subject.GroupVersionKind(),
		subject.GetNamespace(), subject.GetName(), r.Resource, "", r.Operation, nil, false, who)
}

// orNil keeps a nil pointer from becoming an interface that is not nil.
func orNil(object *unstructured.Unstructured) runtime.Object {
	if object == nil {
		return nil
	}
	return object
}
