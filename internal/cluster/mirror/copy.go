package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// parallelReads is how many requests the target gets at once.
const parallelReads = 16

// Copy makes the sandbox hold these objects and their namespaces as the target does. Where only
// an object's name is known, useStub says whether to store that or to take the object for absent.
func (m *Mirror) Copy(ctx context.Context, refs []Ref, useStub func(*unstructured.Unstructured) bool) error {
	for _, ref := range refs {
		if err := m.CopyNamespace(ctx, ref.Namespace); err != nil {
			return err
		}
	}
	refs = slices.DeleteFunc(slices.Clone(refs), m.State.isKnown)
	found, errs := make([]*unstructured.Unstructured, len(refs)), make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, ref := range refs {
		group.Go(func() error {
			found[i], errs[i] = m.State.original(ctx, ref)
			return nil
		})
	}
	_ = group.Wait()
	counted := sets.New[string]()

	for i, ref := range refs {
		object, err := found[i], errs[i]
		if err != nil && (!errors.Is(err, target.ErrOnlyMetadata) || useStub == nil || !useStub(object)) {
			if errors.Is(err, target.ErrOnlyMetadata) && !m.Remaking {
				counted.Insert(ref.Namespace)
			}
			if object, err = nil, m.Gaps.Tolerate(err, evidence.GapExisting, ref.String()); err != nil {
				return err
			}
		}
		if err := m.keep(ctx, ref, object); err != nil {
			return err
		}
	}
	return m.forgetUse(ctx, counted)
}

// forgetUse empties the quotas that count an object which is taken for absent. Its share is not
// known, and would be counted twice.
func (m *Mirror) forgetUse(ctx context.Context, namespaces sets.Set[string]) error {
	for key, quota := range m.State.copied {
		if quota == nil || key.Resource != Quotas.GroupResource() || !namespaces.Has(key.Namespace) ||
			quota.Object["status"] == nil {
			continue
		}
		m.Gaps.Add(evidence.GapState, "what is in use of the quotas in "+key.Namespace)
		quota = quota.DeepCopy()
		delete(quota.Object, "status")
		m.State.copied[key] = quota
		if _, isReplaced := m.State.written[key]; !isReplaced {
			if err := m.seedQuota(ctx, quota); err != nil {
				return err
			}
		}
	}
	return nil
}

// Fetch copies one object, and returns it as the cluster would now have it.
func (m *Mirror) Fetch(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := m.State.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return object, m.keep(ctx, ref, object)
}

// CopyAll copies the objects that a query selects.
func (m *Mirror) CopyAll(ctx context.Context, query target.Query) error {
	found, err := target.All(ctx, m.State, query)
	for i := 0; err == nil && i < len(found); i++ {
		err = m.keep(ctx, RefTo(query.Resource, found[i]), found[i])
	}
	return err
}

// keep stores what was read of an object, unless the plan already knows of it.
func (m *Mirror) keep(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	if m.State.isKnown(ref) {
		return nil
	} else if ref.Resource == Namespaces {
		return m.CopyNamespace(ctx, ref.Name)
	}
	switch m.State.copied[ref.Key()] = object; {
	case object == nil:
		m.absent.Store(ref.Key(), true)
		if !m.State.isBlank() && m.State.mayHoldDefaults(ref.Resource) {
			return m.Lease.Remove(ctx, ref.Key())
		}
		return nil
	case ref.Resource.GroupResource() == crd.Resource.GroupResource():
		return m.CRDs.keep(ctx, object)
	case ref.Resource == Quotas:
		return m.seedQuota(ctx, object)
	}
	m.Saw(object)
	return m.Seed(ctx, ref.Resource, object)
}

// seedQuota does what the quota controller would: without a status a quota enforces nothing.
func (m *Mirror) seedQuota(ctx context.Context, object *unstructured.Unstructured) error {
	m.withQuota.Insert(object.GetNamespace())
	object = object.DeepCopy()
	hard, _, _ := unstructured.NestedMap(object.Object, "spec", "hard")
	known, _, _ := unstructured.NestedMap(object.Object, "status", "used")
	used := map[string]any{}
	for name := range hard {
		used[name] = cmp.Or[any](known[name], "0")
	}
	object.Object["status"] = map[string]any{"hard": hard, "used": used}
	return m.Seed(ctx, Quotas, object)
}
