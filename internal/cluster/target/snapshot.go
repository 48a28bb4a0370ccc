package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/engine"
)

// snapshot is a target that answers from a file, and says so where the file cannot answer.
type snapshot struct {
	facts     Facts
	resources map[schema.GroupResource]heldResource
	schemas   map[string]*props
	nodes     []map[string]any
	engines   map[engine.Engine]engine.Settings
}

type heldResource struct {
	coverage
	// entries are sorted by key.
	entries []entry
}

// An entry has a stub if it has no whole object to read.
type entry struct {
	key  string
	read func() (*unstructured.Unstructured, error)
	stub stub
}

func (s *snapshot) Facts() *Facts {
	return &s.facts
}

func (s *snapshot) Rights() Rights {
	return nil
}

func (s *snapshot) Get(
	_ context.Context, resource schema.GroupVersionResource, namespace, name string,
) (*unstructured.Unstructured, error) {
	api, err := s.facts.readable(resource, "get")
	if api == nil || !canBeName(name) || api.Namespaced && !canBeName(namespace) {
		return nil, err
	}
	if !api.Namespaced {
		namespace = ""
	}
	held, key := s.resources[resource.GroupResource()], objectKey(namespace, name)
	what := api.Kind + " " + strings.TrimPrefix(key, "/")
	switch at, found := held.search(key); {
	case found && held.entries[at].read != nil:
		return held.entries[at].read()
	case found:
		named := held.entries[at].stub.object(resource.GroupVersion().WithKind(api.Kind))
		return named, fmt.Errorf("%s is %w", what, ErrOnlyMetadata)
	case held.covers(scope{Namespace: namespace, Name: name}):
		return nil, nil
	}
	return nil, fmt.Errorf("%s is %w: the snapshot does not say whether it exists", what, ErrUnreadable)
}

func (s *snapshot) List(_ context.Context, query Query, visit func(*unstructured.Unstructured) error) error {
	api, err := s.facts.readable(query.Resource, "list")
	if api == nil {
		return err
	}
	if query.PlacementOnly && len(s.nodes) > 0 {
		for i := 0; err == nil && i < len(s.nodes); i++ {
			err = visit(&unstructured.Unstructured{Object: s.nodes[i]})
		}
		return err
	}
	requirements, err := labels.ParseToRequirements(query.LabelSelector)
	if err != nil {
		return fmt.Errorf("label selector %q: %w", query.LabelSelector, err)
	}
	if !api.Namespaced {
		query.Namespace = ""
	}
	resource := query.Resource.GroupResource()
	held, selector := s.resources[resource], labels.NewSelector().Add(requirements...)
	withheld := false
	for _, entry := range held.in(query.Namespace) {
		var object *unstructured.Unstructured
		if entry.read == nil {
			may, sure := entry.stub.matches(resource, requirements)
			if !may || !sure || !query.MetadataOnly {
				withheld = withheld || may
				continue
			}
			object = entry.stub.object(query.Resource.GroupVersion().WithKind(api.Kind))
		} else if object, err = entry.read(); err != nil {
			return err
		} else if !selector.Matches(labels.Set(object.GetLabels())) {
			continue
		}
		if err := visit(object); err != nil {
			return err
		}
	}
	switch {
	case !held.covers(scope{Namespace: query.Namespace, Selector: query.LabelSelector}):
		return fmt.Errorf("the list of %s is %w: the snapshot does not hold them all", resource, ErrUnreadable)
	case withheld:
		return fmt.Errorf("one of the %s is %w", resource, ErrOnlyMetadata)
	}
	return nil
}

func (s *snapshot) Schema(_ context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.JSONSchemaProps, error) {
	if saved := s.schemas[kindKey(kind)]; saved != nil {
		return saved, nil
	}
	resource, _, served := s.facts.ResourceFor(kind.GroupKind())
	held := s.resources[crds]
	at, found := held.search(objectKey("", resource.GroupResource().String()))
	if !served || !found || held.entries[at].read == nil {
		return nil, noSchema(kind)
	}
	object, err := held.entries[at].read()
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return nil, fmt.Errorf("reading the snapshot's CRD for %s: %w", kindKey(kind), err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == kind.Version && version.Served &&
			version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			return withObjectFields((&resolver{custom: true}).resolve(*version.Schema.OpenAPIV3Schema, false)), nil
		}
	}
	return nil, noSchema(kind)
}

// withObjectFields adds what a server adds to a CRD's schema when it publishes it.
func withObjectFields(root props) *props {
	if root.Properties == nil {
		root.Properties = map[string]props{}
	}
	root.Properties["apiVersion"], root.Properties["kind"] = props{Type: "string"}, props{Type: "string"}
	root.Properties["metadata"] = props{Type: "object"}
	return &root
}

func (h heldResource) search(key string) (int, bool) {
	return slices.BinarySearchFunc(h.entries, key, func(e entry, key string) int { return strings.Compare(e.key, key) })
}

func (h heldResource) in(namespace string) []entry {
	if namespace == "" {
		return h.entries
	}
	from, _ := h.search(namespace + "/")
	to, _ := h.search(namespace + string('/'+1))
	return h.entries[from:to]
}

// covers says whether every object of the cluster in that scope has an entry.
func (c coverage) covers(wanted scope) bool {
	thinned := slices.ContainsFunc(c.ThinnedIn, func(namespace string) bool {
		return wanted.Namespace == "" || wanted.Namespace == namespace
	})
	// An object that was asked for by name is never left out.
	return slices.ContainsFunc(c.Complete, func(s scope) bool {
		return (!thinned || s.Name != "") && s.contains(wanted)
	})
}

func (s scope) contains(inner scope) bool {
	if s.Namespace != "" && s.Namespace != inner.Namespace || s.Name != "" && s.Name != inner.Name {
		return false
	}
	needed, err := labels.ParseToRequirements(s.Selector)
	given, innerErr := labels.ParseToRequirements(inner.Selector)
	if err != nil || innerErr != nil {
		return false
	}
	for _, requirement := range needed {
		if !slices.ContainsFunc(given, func(r labels.Requirement) bool { return essence(r) == essence(requirement) }) {
			return false
		}
	}
	return true
}
