package needs

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// findLacks follows each reference at the moment that its target is needed.
func (s *survey) findLacks(ctx context.Context) error {
	var wanted []evidence.Lack
	for _, index := range s.writes {
		for _, reference := range workload.References(s.journal[index].Stated) {
			// An account that only Pods use is one that a binding may mean.
			if reference.Kind != "ServiceAccount" || reference.Use == workload.Subject {
				s.used[reference.Target] = true
			}
			if s.isJudged(reference) {
				wanted = append(wanted, evidence.Lack{Entry: index, Reference: reference, Cause: evidence.Nowhere})
			}
		}
	}
	s.readAhead(ctx, wanted)
	for _, want := range wanted {
		lacks, err := s.follow(ctx, want)
		if isUnreadable(err) {
			s.e.Needs.Unread = append(s.e.Needs.Unread, want.String())
		} else if err != nil {
			return err
		}
		s.e.Needs.Lacks = append(s.e.Needs.Lacks, lacks...)
	}
	return nil
}

func (s *survey) isJudged(reference workload.Reference) bool {
	switch reference.Use {
	case workload.Subject:
		// Another namespace's account may come at any time, and a Pod without its own is refused.
		return reference.Namespace == s.e.Options.Namespace && reference.Name != "default" &&
			!slices.ContainsFunc(s.running, func(runs running) bool {
				return runs.Pod.Namespace == reference.Namespace && runs.Pod.Spec.ServiceAccountName == reference.Name
			})
	case workload.Selected:
		return slices.ContainsFunc(s.running, func(runs running) bool {
			return runs.Pod.Namespace == reference.Namespace && !s.journal[runs.entry].Phase.IsHook()
		})
	}
	// A controller gives every namespace this one.
	return reference.Use != "" && (reference.Kind != "ConfigMap" || reference.Name != "kube-root-ca.crt")
}

// readAhead has a live target's answers, which it keeps, come at once. Their errors are met again.
func (s *survey) readAhead(ctx context.Context, wanted []evidence.Lack) {
	const parallelReads = 16
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, want := range wanted {
		if want.Name != "" && s.touches[want.Target] == nil && !s.e.Cluster.Blank {
			group.Go(func() error {
				_, _ = s.untouched(ctx, want.Target)
				return nil
			})
		}
	}
	_ = group.Wait()
}

func (s *survey) follow(ctx context.Context, want evidence.Lack) ([]evidence.Lack, error) {
	entry := s.journal[want.Entry]
	isOfPod := want.Use == workload.Env || want.Use == workload.Volume
	if moment, isAwaited := s.awaits[entry.Object]; isAwaited && isOfPod {
		want.IsAwaited = true
		if lacks, err := s.lacksAt(ctx, want, moment); err != nil || len(lacks) > 0 || entry.Phase.IsHook() {
			return lacks, err
		}
		want.IsAwaited = false
	}
	switch {
	case s.lastTouch(workload.TargetOf(entry.Stated), s.end()) != entry:
		return nil, nil
	case want.Use == workload.Selected:
		return s.followSelector(ctx, want)
	case (want.Use == workload.Subject || entry.Phase.IsHook()) && s.wasEverThere(want.Target):
		// It serves a hook, and is there while that runs.
		return nil, nil
	}
	return s.lacksAt(ctx, want, s.end())
}

func (s *survey) lacksAt(ctx context.Context, want evidence.Lack, moment int) ([]evidence.Lack, error) {
	object, err := s.at(ctx, want.Target, moment)
	switch {
	case errors.Is(err, target.ErrOnlyMetadata) && len(want.Parts) == 0:
		return nil, nil
	case err != nil:
		return nil, err
	case object != nil:
		return s.unlessMade(ctx, s.missingParts(want, object), moment)
	}
	last := s.lastTouch(want.Target, moment)
	switch {
	case last != nil && last.Phase == render.PhaseStored && want.Use != workload.Subject:
		// Its deletion has a finding of its own.
		return nil, nil
	case s.lastTouch(want.Target, s.end()) != last && s.wasEverThere(want.Target):
		want.Cause = evidence.Late
	case last != nil && last.Before != nil && last.Phase.IsHook():
		want.Cause = evidence.CleanedUp
	case (want.Use == workload.Subject || want.Use == workload.Role) && s.isOtherHook(want.Target),
		s.isClaimOfStatefulSet(want.Target):
		return nil, nil
	default:
		want.IsUnsure, want.Twin = s.mayHoldMore(want.Namespace), s.twinOf(want.Target)
	}
	return s.unlessMade(ctx, []evidence.Lack{want}, moment)
}

func (s *survey) missingParts(want evidence.Lack, object *unstructured.Unstructured) (lacks []evidence.Lack) {
	offered := workload.Offers(object)
	if kind, _, _ := unstructured.NestedString(object.Object, "spec", "type"); kind == "ExternalName" {
		return nil
	}
	for _, part := range lists.Filter(want.Parts,
		func(p workload.Part) bool { return !slices.Contains(offered, p.Name) }) {
		lack := want
		if lack.Part = &part; s.touches[want.Target] != nil {
			lack.Maker = fillerOf(object)
			lack.Cause, lack.Offered, lack.Twin = evidence.Incomplete, offered, nearest(part.Name, offered)
		}
		if s.gainsLater(want.Target, part) {
			lack.Cause, lack.Offered, lack.Twin = evidence.Late, nil, ""
		}
		lacks = append(lacks, lack)
	}
	return lacks
}

func (s *survey) gainsLater(name workload.Target, part workload.Part) bool {
	last := s.lastTouch(name, s.end())
	return last != nil && last.Verb != render.VerbDelete && slices.Contains(workload.Offers(last.Stated), part.Name)
}

// mayHoldMore is true of a namespace that says nothing of the real one: controllers may fill a new one, and the
// hooks of a deploy that was only rehearsed have made nothing.
func (s *survey) mayHoldMore(namespace string) bool {
	isNew := namespace != "" && !s.mirror.State.WasCopied(mirror.Ref{Resource: mirror.Namespaces, Name: namespace})
	return s.e.Cluster.Blank || isNew || s.e.IsReplayed
}

// isOtherHook is true of a hook of an event that this deploy does not have.
func (s *survey) isOtherHook(name workload.Target) bool {
	return slices.ContainsFunc(s.e.Output.Hooks, func(hook render.Hook) bool {
		return slices.ContainsFunc(yamldoc.Objects(hook.Text), func(object *unstructured.Unstructured) bool {
			return object.GetKind() == name.Kind && object.GetName() == name.Name
		})
	})
}

func (s *survey) isClaimOfStatefulSet(name workload.Target) bool {
	return name.Kind == "PersistentVolumeClaim" && slices.ContainsFunc(s.running, func(runs running) bool {
		return runs.MakesClaim(name)
	})
}
