package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func (s *syncer) prune(ctx context.Context) error {
	wanted := sets.New[finding.Object]()
	for _, object := range s.out.Objects {
		wanted.Insert(NameOf(object))
	}
	for _, earlier := range slices.Backward(s.turn.Earlier) {
		served := s.gate.Mirror.CRDs.APIs().Versions(earlier.Stated.GroupVersionKind().GroupKind())
		if wanted.Has(NameOf(earlier)) || len(served) == 0 {
			continue
		}
		object := *earlier
		object.Phase, object.Resource = render.PhaseStored, served[0].Resource
		if own, isServed := s.gate.Mirror.CRDs.APIs().Find(object.Stated.GroupVersionKind()); isServed {
			object.Resource = own.Resource
		}
		if err := s.gate.Prefetch(ctx, []*render.Object{&object}, nil); err != nil {
			return err
		}
		live := s.gate.Mirror.State.Known(mirror.RefTo(object.Resource, object.Stated))
		if live == nil || !s.manner.Prunes(live, s.op.Action == plan.Uninstall) {
			continue
		} else if owner := s.manner.OwnerOf(live); owner == s.op.Sync.Owner {
			if err := s.remove(ctx, &object); err != nil {
				return err
			}
		} else if owner.Name != "" {
			s.gate.Raced(&object, live, owner.String())
		}
	}
	return nil
}
