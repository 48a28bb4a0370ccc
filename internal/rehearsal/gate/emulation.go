package gate

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/render"
)

// checksAgainstTarget is true where a newer server emulates the target, and so knows more fields.
func checksAgainstTarget(m *mirror.Mirror, object *render.Object) bool {
	return m.Facts().Minor == m.Lease.Minor() && m.Lease.IsEmulated() && m.Lease.ServesItself(object.Resource) &&
		object.Phase != render.PhaseRecord && object.Phase != render.PhaseStored && object.Resource != crd.Resource
}

// fetchSchemas gets the target's schemas into its cache while other things are copied.
func fetchSchemas(ctx context.Context, m *mirror.Mirror, objects []*render.Object) *sync.WaitGroup {
	var fetching sync.WaitGroup
	kinds := sets.New[schema.GroupVersionKind]()
	for _, object := range objects {
		if kind := object.Stated.GroupVersionKind(); checksAgainstTarget(m, object) && !kinds.Has(kind) {
			kinds.Insert(kind)
			// dropTooNew meets any error again.
			fetching.Go(func() { _, _ = m.State.Target.Schema(ctx, kind) })
		}
	}
	return &fetching
}

// dropTooNew takes out the fields that the emulating server knows and the target does not.
func dropTooNew(ctx context.Context, m *mirror.Mirror, r *Request) error {
	if !checksAgainstTarget(m, r.Object) {
		return nil
	}
	published, err := m.State.Target.Schema(ctx, r.Stated.GroupVersionKind())
	if err != nil || published == nil {
		return m.Gaps.Tolerate(err, evidence.GapState, "the OpenAPI schema of "+r.Stated.GetKind())
	}
	for _, path := range fields.Unknown(r.Stated, published) {
		if slices.Contains(fields.Siblings(r.Stated, path, nil), path[len(path)-1].Key) {
			r.entry.TooNew, r.Body = append(r.entry.TooNew, path), r.Body.DeepCopy()
			path.Remove(r.Body.Object)
		}
	}
	return nil
}
