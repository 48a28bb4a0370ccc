package needs

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// timeline shows the cluster as it was at any moment of a journal. A moment is the index of the next entry.
type timeline struct {
	mirror  *mirror.Mirror
	journal []*evidence.Entry
	// touches are the indexes of the deployer's own entries for each object, and awaits of its wait for one.
	touches map[workload.Target][]int
	awaits  map[*render.Object]int
	// unread were taken not to exist, and hidesSecrets says that none of the target's may be read.
	unread       []string
	hidesSecrets bool
}

func newTimeline(m *mirror.Mirror, e *evidence.Evidence) *timeline {
	t := &timeline{
		mirror: m, journal: e.Journal, touches: map[workload.Target][]int{}, awaits: map[*render.Object]int{},
		unread: m.Gaps.All()[evidence.GapExisting], hidesSecrets: e.NoLookup && !e.Cluster.Blank,
	}
	for index, entry := range e.Journal {
		if name := workload.TargetOf(entry.Stated); entry.Did(evidence.VerbAwait) {
			t.awaits[entry.Object] = index
		} else if !entry.IsOfWaiting() {
			t.touches[name] = append(t.touches[name], index)
		}
	}
	return t
}

func (t *timeline) end() int {
	return len(t.journal)
}

// lastTouch returns the entry that has left an object as it is at that moment, or nil.
func (t *timeline) lastTouch(name workload.Target, moment int) *evidence.Entry {
	for _, index := range slices.Backward(t.touches[name]) {
		if entry := t.journal[index]; index < moment &&
			(entry.Verb != render.VerbDelete || entry.Outcome == evidence.Done) {
			return entry
		}
	}
	return nil
}

// at returns nil for an object that is not there. One that was refused is, as that has its own finding.
// The error may be target.ErrUnreadable.
func (t *timeline) at(ctx context.Context, name workload.Target, moment int) (*unstructured.Unstructured, error) {
	switch last, touches := t.lastTouch(name, moment), t.touches[name]; {
	case last != nil && last.Outcome == evidence.Done:
		return last.Stored, nil
	case last != nil && last.Before != nil && last.Outcome == evidence.Kept:
		return last.Before, nil
	case last != nil:
		return last.Stated, nil
	case len(touches) == 0:
		return t.untouched(ctx, name)
	default:
		first := t.journal[touches[0]]
		if first.Before == nil && slices.Contains(t.unread, mirror.RefTo(first.Resource, first.Stated).String()) {
			return nil, target.ErrUnreadable
		}
		return first.Before, nil
	}
}

// untouched is safe for concurrent use.
func (t *timeline) untouched(ctx context.Context, name workload.Target) (*unstructured.Unstructured, error) {
	served := t.mirror.CRDs.APIs().Versions(name.GroupKind())
	if len(served) == 0 {
		return nil, nil
	}
	ref := mirror.Ref{Resource: served[0].Resource, Namespace: name.Namespace, Name: name.Name}
	if !served[0].Namespaced {
		ref.Namespace = ""
	}
	if name.Kind == "Secret" && t.hidesSecrets {
		if known := t.mirror.State.Known(ref); known != nil {
			return known, nil
		}
		return nil, target.ErrUnreadable
	}
	return t.mirror.State.Get(ctx, ref)
}

// wasEverThere is true of an object that the journal has written, or that has been there at its start.
func (t *timeline) wasEverThere(name workload.Target) bool {
	return slices.ContainsFunc(t.touches[name], func(index int) bool {
		return t.journal[index].Verb != render.VerbDelete || t.journal[index].Before != nil
	})
}

func isUnreadable(err error) bool {
	return errors.Is(err, target.ErrUnreadable)
}
