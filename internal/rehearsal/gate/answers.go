package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// readRefusal returns true if it has removed the cause, so that the step can show what else is wrong.
func (o *Observer) readRefusal(ctx context.Context, step *Step) (again bool, err error) {
	faults := refusal.Read(step.Err, step.Sent)
	if !isAPIError(step.Err) {
		// The sandbox answered every request, so this is Helm's own refusal, such as of a patch it cannot make.
		faults = []refusal.Fault{{Kind: refusal.Other, Message: oneLine(step.Err.Error())}}
	}
	if apierrors.HasStatusCause(step.Err, corev1.NamespaceTerminatingCause) {
		name := step.Stated.GetNamespace()
		faults = []refusal.Fault{{Kind: refusal.MissingNamespace, Subject: name, Message: fmt.Sprintf("namespace %q is being deleted", name)}}
	}
	if faults[0].Kind == refusal.ServerFault && step.CRD != nil && strings.Contains(step.Err.Error(), "failed to convert") {
		if step.CRD.ConvertsByWebhook() {
			// On the real cluster the webhook does this conversion.
			step.Err, step.Skipped = nil, true
			return false, nil
		}
		faults[0].Kind = refusal.Other
	}
	switch first := faults[0]; {
	case first.Kind == refusal.ServerFault:
		return false, fmt.Errorf("the sandbox failed to judge %s: %w", refOf(step.Object), step.Err)
	case first.Kind == refusal.AlreadyExists && step.Resource == mirror.Namespaces && o.supplied.Has(step.Stated.GetName()):
		return false, nil
	case first.Kind == refusal.MissingNamespace && !o.supplied.Has(first.Subject):
		o.supplied.Insert(first.Subject)
		step.Faults, step.Refusal = faults, step.Err
		return true, o.mirror.SupplyNamespace(ctx, first.Subject)
	case first.Kind == refusal.MissingNamespace:
		// It overlapped the step that found the namespace missing, or the name can be no namespace's.
		step.retries++
		return step.retries == 1, nil
	}
	if step.Verb == render.VerbWrite && step.Phase != render.PhaseRecord {
		if faults, err = o.unmask(ctx, step, faults); err != nil {
			return false, err
		}
	}
	// Server-side apply names the faults of a map in any order.
	slices.SortStableFunc(faults, func(a, b refusal.Fault) int { return strings.Compare(a.Path.String(), b.Path.String()) })
	step.Faults, step.Refusal = append(step.Faults, faults...), step.Err
	return false, nil
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(text, "1 error occurred:\n\t* ")), " ")
}

// unmask tries the object without the fields that kept the server from reading the rest.
func (o *Observer) unmask(ctx context.Context, step *Step, faults []refusal.Fault) ([]refusal.Fault, error) {
	masks := func(fault refusal.Fault) bool { return fault.Masks && fault.Path != nil }
	// Server-side apply names one unknown field of each map at a time.
	const rounds = 20
	method := mirror.Create
	if slices.ContainsFunc(faults, func(fault refusal.Fault) bool { return fault.Kind == refusal.UnknownField }) {
		method = mirror.Apply
	}
	for seen, round := 0, 0; round < rounds && slices.ContainsFunc(faults[seen:], masks); round++ {
		masked := refusal.Mask(step.Sent, faults)
		trial, err := o.mirror.Try(ctx, method, refOf(step.Object), masked)
		if err != nil {
			return nil, err
		}
		o.readWarnings(step, trial.Warnings)
		hidden := slices.DeleteFunc(refusal.Read(trial.Err, masked), func(fault refusal.Fault) bool {
			// An update may keep what a new object may not have.
			return fault.Kind != refusal.UnknownField && (fault.Kind != refusal.Invalid || step.Before != nil && !fault.Masks)
		})
		seen, faults = len(faults), refusal.Merge(faults, hidden)
	}
	return faults, nil
}

func (o *Observer) readWarnings(step *Step, warnings []string) {
	dropped, remarks := refusal.UnknownFields(warnings, step.Stated)
	for _, path := range dropped {
		if !slices.ContainsFunc(step.Dropped, path.HasPrefix) {
			step.Dropped = append(step.Dropped, path)
		}
	}
	step.Remarks = sets.List(sets.New(step.Remarks...).Insert(remarks...))
}

func (o *Observer) checksAgainstTarget(object *render.Object) bool {
	return o.evidence.Emulated && o.mirror.Facts().Minor == o.mirror.Sandbox.Minor() && object.Phase != render.PhaseRecord &&
		object.Phase != render.PhaseStored && object.Resource != mirror.CRDs && o.mirror.ServesItself(object.Resource)
}

// fetchSchemas gets the target's schemas into its cache while other things are copied.
func (o *Observer) fetchSchemas(ctx context.Context, objects []*render.Object) *sync.WaitGroup {
	var fetching sync.WaitGroup
	kinds := sets.New[schema.GroupVersionKind]()
	for _, object := range objects {
		if kind := object.Stated.GroupVersionKind(); o.checksAgainstTarget(object) && !kinds.Has(kind) {
			kinds.Insert(kind)
			// dropTooNew meets any error again.
			fetching.Go(func() { _, _ = o.mirror.Schema(ctx, kind) })
		}
	}
	return &fetching
}

// dropTooNew takes out the fields that the emulating server knows and the target does not.
func (o *Observer) dropTooNew(ctx context.Context, step *Step) error {
	if !o.checksAgainstTarget(step.Object) {
		return nil
	}
	published, err := o.mirror.Schema(ctx, step.Stated.GroupVersionKind())
	if err != nil || published == nil {
		return err
	}
	for _, path := range fields.Unknown(step.Stated, published) {
		if slices.Contains(fields.Siblings(step.Stated, path, nil), path[len(path)-1].Key) {
			step.TooNew = append(step.TooNew, path)
			step.Sent = step.Sent.DeepCopy()
			path.Remove(step.Sent.Object)
		}
	}
	return nil
}

// readBack finds what an update left out. The server decides what the chart's object means: a
// field counts as lost only if replacing the whole object would have kept it.
func (o *Observer) readBack(ctx context.Context) error {
	for _, step := range o.evidence.Steps {
		if step.Phase != render.PhaseManifest || !step.Succeeded() || step.CRD != nil && step.CRD.ConvertsByWebhook() {
			continue
		}
		converted := step.CRD != nil && step.CRD.Resource() != step.Resource
		if step.Before == nil && !converted {
			continue
		}
		missing := fields.Lost(step.Sent, step.Stored)
		if len(missing) == 0 {
			continue
		}
		trial, err := o.tryWhole(ctx, step)
		if err != nil {
			return err
		} else if trial.Err != nil {
			continue
		}
		o.readWarnings(step, trial.Warnings)
		neverKept := fields.Lost(step.Sent, trial.Object)
		if converted {
			step.Pruned = slices.DeleteFunc(slices.Clone(neverKept), func(path fieldpath.Path) bool {
				_, kept := path.Get(trial.Object.Object)
				return kept || slices.ContainsFunc(step.Dropped, path.HasPrefix)
			})
		}
		step.Lost = slices.DeleteFunc(missing, func(path fieldpath.Path) bool { return slices.ContainsFunc(neverKept, path.HasPrefix) })
	}
	return nil
}

func (o *Observer) tryWhole(ctx context.Context, step *Step) (*mirror.Trial, error) {
	ref := refOf(step.Object)
	stored, err := o.mirror.Stored(ctx, ref)
	if err != nil || stored == nil {
		return &mirror.Trial{Err: fmt.Errorf("%s is gone", ref)}, err
	}
	whole := step.Sent.DeepCopy()
	whole.SetResourceVersion(stored.GetResourceVersion())
	return o.mirror.Try(ctx, mirror.Replace, ref, whole)
}
