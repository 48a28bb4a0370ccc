package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy/schedule"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// syncer carries out a schedule. Like Helm here, it goes on past a refusal, so that one run meets every fault.
type syncer struct {
	*sender
	op     plan.Op
	turn   Turn
	manner schedule.Manner
	plan   schedule.Schedule
	out    *Outcome
}

func (d *Deployer) sync(ctx context.Context, g *gate.Gate, op plan.Op, turn Turn) (*Outcome, error) {
	d.Redactor.SpareParts(op.Sync.Owner.Name, op.Sync.Owner.Namespace, op.Sync.Namespace)
	out, err := d.Gather(ctx, g.Mirror, op)
	if err != nil || out.Main.Run != nil && out.Main.Run.Err != nil {
		return out, err
	}
	s := &syncer{op: op, turn: turn, manner: schedule.Of(op), out: out}
	if s.plan = s.manner.Schedule(out.Objects); op.Action == plan.Uninstall {
		s.plan, s.turn.Earlier, out.Objects = s.manner.Removal(out.Objects), out.Objects, nil
	}
	if s.sender, err = newSender(ctx, g, s.plan.Manager); err != nil {
		return nil, err
	}
	if s.ignored = op.Sync.Ignored; s.plan.Steps == nil && op.Sync.Prune && len(turn.Earlier) > 0 {
		out.Withheld = "it has no objects left, so nothing is pruned unless allowEmpty is set"
	}
	d.Progress("applying " + op.Sync.Owner.String())
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	out.Applied, out.Former = s.applied(), turn.Earlier
	return out, nil
}

func (s *syncer) run(ctx context.Context) error {
	if err := s.provideNamespace(ctx); err != nil {
		return err
	}
	for _, hidden := range s.plan.Hidden {
		if err := s.tolerate(ctx, hidden, "a later object of this name is applied in its place"); err != nil {
			return err
		}
	}
	var cleanUp []*render.Object
	for _, step := range s.plan.Steps {
		if step.Prunes && s.turn.Only == nil && (s.op.Sync.Prune || s.op.Action == plan.Uninstall) &&
			!slices.ContainsFunc(s.gate.Journal(), isRefused) {
			if err := s.prune(ctx); err != nil {
				return err
			}
		}
		tasks := lists.Filter(step.Tasks, func(task *schedule.Task) bool { return s.turn.Takes(task.Object) })
		if err := s.prefetch(ctx, tasks); err != nil {
			return err
		}
		for _, task := range tasks {
			if err := s.do(ctx, task); err != nil {
				return err
			} else if task.CleanUp && !task.Resource.Empty() {
				cleanUp = append(cleanUp, task.Object)
			}
		}
		if err := s.gate.Await(ctx, step.Awaited); err != nil {
			return err
		}
	}
	for i := 0; i < len(cleanUp) && s.turn.Only == nil; i++ {
		if err := s.remove(ctx, cleanUp[i]); err != nil {
			return err
		}
	}
	return nil
}

func isRefused(entry *evidence.Entry) bool {
	return entry.Outcome == evidence.Refused
}

func (s *syncer) provideNamespace(ctx context.Context) error {
	name, task := s.op.Sync.Namespace, s.plan.Namespace
	if name == "" || slices.ContainsFunc(s.out.Objects, func(object *render.Object) bool {
		return object.Stated.GetKind() == "Namespace" && object.Stated.GetName() == name
	}) {
		return nil
	} else if task == nil && slices.ContainsFunc(s.out.Objects, func(object *render.Object) bool {
		return object.Stated.GetNamespace() == name
	}) {
		return s.gate.TakeToExist(ctx, s.op, name)
	}
	exists, err := s.gate.HasNamespace(ctx, name)
	if err != nil || task == nil || !s.turn.Takes(task.Object) || exists && task.IfAbsent {
		return err
	}
	return s.do(ctx, task)
}

// prefetch asks for the objects at once, of those kinds that are served by now.
func (s *syncer) prefetch(ctx context.Context, tasks []*schedule.Task) error {
	var objects []*render.Object
	for _, task := range tasks {
		if s.mapKind(task.Object) {
			objects = append(objects, task.Object)
		}
	}
	return s.gate.Prefetch(ctx, objects, nil)
}

func (s *syncer) mapKind(object *render.Object) (isServed bool) {
	entry, isServed := s.gate.Mirror.CRDs.APIs().Find(object.Stated.GroupVersionKind())
	object.Resource = entry.Resource
	return isServed
}

func (s *syncer) do(ctx context.Context, task *schedule.Task) error {
	if task.Resource.Empty() && s.mapKind(task.Object) {
		if err := s.gate.Prefetch(ctx, []*render.Object{task.Object}, nil); err != nil {
			return err
		}
	}
	fault, isWritten, err := s.vet(ctx, task)
	if err != nil {
		return err
	} else if fault.Message != "" {
		answer := gate.Answer{Answer: mirror.Answer{Err: errors.New(fault.Message)}, Faults: []refusal.Fault{fault}}
		return s.gate.Refused(ctx, task.Object, render.VerbBuild, answer)
	}
	live := s.gate.Mirror.State.Known(mirror.RefTo(task.Resource, task.Stated))
	if !isWritten || live != nil && s.manner.Spares(live) {
		return nil
	} else if rival := s.rivalFor(task); rival != "" && !task.Phase.IsHook() {
		if err := s.tolerate(ctx, task.Object, "it is taken from "+rival); err != nil {
			return err
		}
	}
	return s.write(ctx, task)
}

// rivalFor names another owner that holds on to an object, or is "".
func (s *syncer) rivalFor(task *schedule.Task) string {
	live := s.gate.Mirror.State.Known(mirror.RefTo(task.Resource, task.Stated))
	if live == nil || !s.plan.MindsOwners {
		return ""
	}
	owner := s.manner.OwnerOf(live)
	if owner.Name == "" || owner == s.op.Sync.Owner ||
		!task.IsExclusive && s.turn.HasLetGo != nil && s.turn.HasLetGo(owner, NameOf(task.Object)) {
		return ""
	}
	return owner.Kind + " " + owner.Name
}

// vet finds what keeps the controller from sending an object. One of its own kinds that the cluster
// is only taken to have is not written.
func (s *syncer) vet(ctx context.Context, task *schedule.Task) (_ refusal.Fault, isWritten bool, _ error) {
	refuse := func(kind refusal.Kind, subject, format string, args ...any) (refusal.Fault, bool, error) {
		return refusal.Fault{Kind: kind, Subject: subject, Message: fmt.Sprintf(format, args...)}, false, nil
	}
	apis, kind, namespace := s.gate.Mirror.CRDs.APIs(), task.Stated.GroupVersionKind(), task.Stated.GetNamespace()
	entry, isServed := apis.Find(kind)
	isOwn := isOnlyAssumed(s.gate.Mirror, s.op.Sync, task.Stated)
	switch {
	case kind.Kind == "" || kind.Version == "":
		return refuse(refusal.Malformed, "", "the document is not an object with an apiVersion and a kind")
	case task.Stated.GetName() == "":
		return refuse(refusal.Malformed, "", "resource name may not be empty")
	case task.Denial != "":
		return refuse(refusal.Denied, "", "%s", task.Denial)
	case !isServed && !isOwn && s.meantAPI(kind) != "":
		return refuse(refusal.Malformed, "", "%s has no %s in %s; did you mean %s?",
			s.op.Release.Terms.Name(), kind.Kind, kind.GroupVersion(), s.meantAPI(kind))
	case !isServed && !isOwn:
		return refuse(refusal.UnknownKind, "", "no matches for kind %q in version %q", kind.Kind, kind.GroupVersion())
	case (entry.Namespaced || isOwn) && namespace == "":
		return refuse(refusal.Malformed, "", "it names no namespace, and %s gives it none", s.op.Sync.Owner)
	case isOwn:
		fault, err := s.vetAssumed(ctx, task.Stated)
		return fault, false, err
	case task.IsExclusive && s.rivalFor(task) != "":
		return refuse(refusal.NotOwned, s.rivalFor(task), "it is shared with %s", s.rivalFor(task))
	}
	return refusal.Fault{}, true, nil
}

// tolerate records what the controller only warns of.
func (s *syncer) tolerate(ctx context.Context, object *render.Object, text string) error {
	if !s.turn.Takes(object) {
		return nil
	}
	return s.gate.Refused(ctx, object, render.VerbAdopt, gate.Answer{
		Answer: mirror.Answer{Err: errors.New(text)}, Faults: []refusal.Fault{{Kind: refusal.Other}}, Tolerated: true,
	})
}
