package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy/schedule"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// applied returns the objects that the real controller, which stops, would have written.
func (s *syncer) applied() sets.Set[finding.Object] {
	refusals, applied, left := map[*render.Object]*evidence.Entry{}, s.turn.Done.Clone(), sets.New[finding.Object]()
	for _, entry := range lists.Filter(s.gate.Journal(), isRefused) {
		refusals[entry.Object] = entry
	}
	isStopped := s.plan.Namespace != nil && refusals[s.plan.Namespace.Object] != nil
	isBlocking := func(task *schedule.Task) bool { return refusals[task.Object] != nil }
	isUnwritten := func(task *schedule.Task) bool { return isBlocking(task) && !refusals[task.Object].IsOfWaiting() }
	for _, step := range s.plan.Steps {
		isStopped = isStopped || slices.ContainsFunc(step.Tasks, func(task *schedule.Task) bool {
			return isBlocking(task) && (task.Denial != "" || task.NeedsKind && s.lacksKind(refusals[task.Object]))
		})
	}
	if s.plan.Namespace != nil && !isStopped {
		applied.Insert(NameOf(s.plan.Namespace.Object))
	}
	for _, step := range s.plan.Steps {
		isStopped = isStopped || s.plan.IsAtomic && slices.ContainsFunc(step.Tasks, isUnwritten)
		for _, task := range step.Tasks {
			if isStopped || isUnwritten(task) {
				left.Insert(NameOf(task.Object))
			} else {
				applied.Insert(NameOf(task.Object))
			}
		}
		isStopped = isStopped || !s.plan.IsAtomic && slices.ContainsFunc(step.Tasks, isBlocking)
	}
	return applied.Difference(left.Difference(s.turn.Done))
}

func (s *syncer) lacksKind(entry *evidence.Entry) bool {
	return entry.HasFault(refusal.UnknownKind) && !slices.ContainsFunc(s.out.Objects, func(object *render.Object) bool {
		return crd.Kind(object.Stated) == entry.Stated.GroupVersionKind().GroupKind()
	})
}
