package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/sandbox"
)

// OwnPrefix starts the names of the objects that chartcheck puts into the sandbox for its own ends.
const OwnPrefix = "chartcheck:deployer"

func isOurs(namespace, name string) bool {
	return sandbox.IsInternal(namespace, name) || strings.HasPrefix(name, OwnPrefix)
}

// objects has nil for one that does not exist.
type objects map[sandbox.Key]*unstructured.Unstructured

func (o objects) sortedKeys() []sandbox.Key {
	return slices.SortedFunc(maps.Keys(o), func(a, b sandbox.Key) int {
		return cmp.Or(cmp.Compare(a.Resource.String(), b.Resource.String()),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// State reads the cluster as it would now be: the target, overlaid with the plan's writes. It copies nothing.
type State struct {
	Target  target.Target
	sandbox Client
	// assumed is what --crds and --objects put in place of the target's objects.
	assumed objects
	// sketched are those of them that stand for an unchanged release's.
	sketched map[sandbox.Key]bool
	// copied is each object as the plan found it, and written as the plan has left it.
	copied, written objects
	revisions       map[schema.GroupResource]int
	// writing lets a review use Get and List while the plan goes on.
	writing sync.RWMutex
}

// onTarget returns the resource at a version that the target serves: its own if it can.
func (s *State) onTarget(resource schema.GroupVersionResource) (schema.GroupVersionResource, bool) {
	if _, served := s.Target.Facts().Serves(resource); served {
		return resource, true
	}
	served, _, found := s.Target.Facts().Resource(resource.GroupResource())
	return served, found
}

func (s *State) isBlank() bool {
	return s.Target.Facts().Kind == target.Blank
}

// mayHoldDefaults is true of the resources of which a new cluster has objects.
func (s *State) mayHoldDefaults(resource schema.GroupVersionResource) bool {
	return slices.Contains([]string{
		"namespaces", "services", "serviceaccounts", "priorityclasses",
		"roles", "rolebindings", "clusterroles", "clusterrolebindings",
	}, resource.Resource) && s.sandbox.lease.ServesItself(resource)
}

// original reads an object as it was before the plan. It may be called from several goroutines.
func (s *State) original(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if object := s.assumed[ref.Key()]; object != nil || !ref.IsNameable() {
		return object, nil
	}
	if resource, served := s.onTarget(ref.Resource); served {
		return s.Target.Get(ctx, resource, ref.Namespace, ref.Name)
	}
	if s.isBlank() && s.mayHoldDefaults(ref.Resource) && !isOurs(ref.Namespace, ref.Name) {
		return s.sandbox.Get(ctx, ref)
	}
	return nil, nil
}

func (s *State) isKnown(ref Ref) bool {
	_, copied := s.copied[ref.Key()]
	_, written := s.written[ref.Key()]
	return copied || written || !ref.IsNameable()
}

// Known is an object that the plan has copied or written, as it last knew it; or nil.
func (s *State) Known(ref Ref) *unstructured.Unstructured {
	if object, written := s.written[ref.Key()]; written {
		return object
	}
	return s.copied[ref.Key()]
}

// overlay is a copy of all that the plan has put in place of the target's objects.
func (s *State) overlay() objects {
	s.writing.RLock()
	defer s.writing.RUnlock()
	overlay := maps.Clone(s.assumed)
	maps.Copy(overlay, s.written)
	return overlay
}

// Brought returns the objects that the plan has written or assumed, and that are still there.
func (s *State) Brought() (all []*unstructured.Unstructured) {
	overlay := s.overlay()
	for _, key := range overlay.sortedKeys() {
		if overlay[key] != nil {
			all = append(all, overlay[key])
		}
	}
	return all
}

// WasCopied reports whether the plan has found an object in the cluster, whatever it has done to it since.
func (s *State) WasCopied(ref Ref) bool {
	return s.copied[ref.Key()] != nil
}

// Get returns nil for an object that does not exist.
func (s *State) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	s.writing.RLock()
	object, written := s.written[ref.Key()]
	s.writing.RUnlock()
	if written {
		return object, nil
	}
	return s.original(ctx, ref)
}

// List goes through the objects that a query selects.
func (s *State) List(ctx context.Context, query target.Query, visit func(*unstructured.Unstructured) error) error {
	selector, err := labels.Parse(query.LabelSelector)
	if err != nil {
		return fmt.Errorf("reading the selector %q: %w", query.LabelSelector, err)
	}
	overlay := s.overlay()
	maps.DeleteFunc(overlay, func(key sandbox.Key, _ *unstructured.Unstructured) bool {
		return key.Resource != query.Resource.GroupResource() ||
			query.Namespace != "" && query.Namespace != key.Namespace
	})
	err = s.listOriginals(ctx, query, func(object *unstructured.Unstructured) error {
		ref := RefTo(query.Resource, object)
		if _, replaced := overlay[ref.Key()]; replaced || isOurs(ref.Namespace, ref.Name) {
			return nil
		}
		return visit(object)
	})
	for _, key := range overlay.sortedKeys() {
		object := overlay[key]
		if err == nil && object != nil && selector.Matches(labels.Set(object.GetLabels())) {
			err = visit(object)
		}
	}
	return err
}

func (s *State) listOriginals(ctx context.Context, q target.Query, visit func(*unstructured.Unstructured) error) error {
	if resource, served := s.onTarget(q.Resource); served {
		q.Resource = resource
		return s.Target.List(ctx, q, visit)
	}
	if !s.isBlank() || !s.mayHoldDefaults(q.Resource) {
		return nil
	}
	client := s.sandbox.At(Ref{Resource: q.Resource, Namespace: q.Namespace})
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: q.LabelSelector})
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = visit(&list.Items[i])
	}
	return err
}
