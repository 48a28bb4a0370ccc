package mirror

import (
	"context"
	"errors"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
)

// parallelReads is how many requests the target gets at once.
const parallelReads = 16

func (r Ref) String() string {
	return r.Resource.Resource + " " + path.Join(r.Namespace, r.Name)
}

// isNameable is false where a client would refuse to make the request.
func (r Ref) isNameable() bool {
	return r.Name != "" && len(rest.IsValidPathSegmentName(r.Name)) == 0 && len(rest.IsValidPathSegmentName(r.Namespace)) == 0
}

// onTarget returns the resource at a version that the target serves: its own if it can.
func (m *Mirror) onTarget(resource schema.GroupVersionResource) (schema.GroupVersionResource, bool) {
	if _, served := m.Facts().Serves(resource); served {
		return resource, true
	}
	served, _, found := m.Facts().Resource(resource.GroupResource())
	return served, found
}

// original reads an object as it was before the run. It may be called from several goroutines.
func (m *Mirror) original(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if object, isAssumed := m.assumed[ref.key()]; isAssumed {
		return object.Unstructured, nil
	}
	if !ref.isNameable() {
		return nil, nil
	}
	if m.Facts().Kind == target.Blank {
		if !m.mayHoldDefaults(ref.Resource) || isOurs(ref.Namespace, ref.Name) {
			return nil, nil
		}
		return m.Stored(ctx, ref)
	}
	resource, served := m.onTarget(ref.Resource)
	if !served {
		return nil, nil
	}
	return m.target.Get(ctx, resource, ref.Namespace, ref.Name)
}

// mayHoldDefaults is true of the resources of which a new cluster has objects.
func (m *Mirror) mayHoldDefaults(resource schema.GroupVersionResource) bool {
	return m.ServesItself(resource) && resource != CRDs && slices.Contains([]string{
		"namespaces", "services", "serviceaccounts", "priorityclasses", "roles", "rolebindings", "clusterroles", "clusterrolebindings",
	}, resource.Resource)
}

// Copy makes the sandbox hold these objects and their namespaces as the target does. Where only
// an object's name is known, useStub says whether to store that or to take the object for absent.
func (m *Mirror) Copy(ctx context.Context, refs []Ref, useStub func(*unstructured.Unstructured) bool) error {
	for _, ref := range refs {
		if err := m.CopyNamespace(ctx, ref.Namespace); err != nil {
			return err
		}
	}
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return m.isKnown(ref) })
	objects, errs := make([]*unstructured.Unstructured, len(refs)), make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, ref := range refs {
		group.Go(func() error {
			objects[i], errs[i] = m.original(ctx, ref)
			return nil
		})
	}
	_ = group.Wait()
	for i, ref := range refs {
		object, err := objects[i], errs[i]
		if errors.Is(err, target.ErrOnlyMetadata) && useStub != nil && useStub(object) {
			err = nil
		}
		if err != nil {
			if object, err = nil, m.tolerate(err, GapExisting, ref.String()); err != nil {
				return err
			}
		}
		if err := m.keep(ctx, ref, object); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mirror) isKnown(ref Ref) bool {
	_, copied := m.copied[ref.key()]
	_, written := m.written[ref.key()]
	return copied || written || !ref.isNameable()
}

// keep stores what was read of an object, unless the run already knows of it.
func (m *Mirror) keep(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	if m.isKnown(ref) {
		return nil
	}
	if ref.Resource == Namespaces {
		return m.CopyNamespace(ctx, ref.Name)
	}
	if m.copied[ref.key()] = object; object == nil {
		m.absent.Store(ref.key(), true)
	}
	switch {
	case object == nil && m.Facts().Kind != target.Blank && m.mayHoldDefaults(ref.Resource):
		return m.Sandbox.Remove(ctx, ref.key())
	case object == nil:
		return nil
	case ref.Resource.GroupResource() == CRDs.GroupResource():
		return m.keepCRD(ctx, object)
	case ref.Resource == quotas:
		m.withQuota.Insert(ref.Namespace)
		object = withQuotaStatus(object)
	}
	m.learnSecrets(object)
	return m.seed(ctx, ref.Resource, object)
}

func (m *Mirror) keepAll(ctx context.Context, resource schema.GroupVersionResource, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := m.keep(ctx, RefTo(resource, object), object); err != nil {
			return err
		}
	}
	return nil
}

// Current is an object as the run last knew it, or nil. It must have been copied or written.
func (m *Mirror) Current(ref Ref) *unstructured.Unstructured {
	if object, written := m.written[ref.key()]; written {
		return object
	}
	return m.copied[ref.key()]
}
