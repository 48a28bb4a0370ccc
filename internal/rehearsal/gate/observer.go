package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// Observer gathers the evidence of one deploy.
type Observer struct {
	evidence Evidence
	mirror   *mirror.Mirror
	// admit sees each batch of built objects first, and may refuse it.
	admit func([]*render.Object) error

	steps map[*render.Step]*Step
	// crdsBefore, crdWriters and replayed are by a CRD's name.
	crdsBefore map[string]*mirror.CRD
	crdWriters map[string]string
	replayed   sets.Set[string]
	// supplied are the missing namespaces that were made up in order to go on.
	supplied sets.Set[string]
	// waits counts the times that Helm has waited for Pods.
	waits    int
	rollouts []*rollout
	webhooks []*configuration
}

// New returns an observer for a deploy in the mirror.
func New(m *mirror.Mirror, setting Setting, admit func([]*render.Object) error) (*Observer, error) {
	o := &Observer{
		evidence: Evidence{Setting: setting, Mirror: m}, mirror: m, admit: admit, steps: map[*render.Step]*Step{},
		crdsBefore: map[string]*mirror.CRD{}, crdWriters: map[string]string{}, supplied: sets.New[string](), replayed: sets.New[string](),
	}
	for _, stored := range m.Webhooks() {
		if err := o.setWebhooks(stored, nil); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func refOf(object *render.Object) mirror.Ref {
	return mirror.RefTo(object.Resource, object.Stated)
}

// Built copies what the cluster has under the objects' names.
func (o *Observer) Built(ctx context.Context, objects []*render.Object) error {
	if err := o.admit(objects); err != nil {
		return err
	}
	schemas := o.fetchSchemas(ctx, objects)
	defer schemas.Wait()
	var refs []mirror.Ref
	for _, object := range objects {
		if object.Resource == mirror.CRDs {
			if err := o.rememberCRD(ctx, object.Stated.GetName()); err != nil {
				return err
			}
			continue
		}
		served, err := o.mirror.Serve(ctx, object.Resource)
		if err != nil {
			return err
		} else if served {
			refs = append(refs, refOf(object))
		}
	}
	// An object of which only the name is known is enough to show that another release has it.
	return o.mirror.Copy(ctx, refs, func(stub *unstructured.Unstructured) bool {
		options := o.evidence.Options
		return len(objects) > 0 && objects[0].Phase == render.PhaseManifest && !options.TakeOwnership &&
			!render.Owns(options.Release, options.Namespace, stub)
	})
}

func (o *Observer) rememberCRD(ctx context.Context, name string) error {
	definition, err := o.mirror.CRD(ctx, name)
	if _, remembered := o.crdsBefore[name]; !remembered {
		o.crdsBefore[name] = definition
	}
	return err
}

// Before readies the mirror for a step.
func (o *Observer) Before(ctx context.Context, raw *render.Step) (err error) {
	step := &Step{Step: raw, AfterPods: o.waits > 0}
	o.steps[raw] = step
	ref := refOf(raw.Object)
	if err := o.mirror.CopyNamespace(ctx, ref.Namespace); err != nil {
		return err
	}
	existed := o.mirror.Current(ref) != nil
	options := o.evidence.Options
	variant := fmt.Sprint(o.evidence.Helm, options.Release, options.Namespace, options.FieldManager, options.ServerSide, options.ForceConflicts)
	if err := o.mirror.BeforeStep(ctx, raw, variant); err != nil || raw.Skipped {
		return err
	}
	if existed && raw.Phase != render.PhaseRecord {
		if step.Before, err = o.mirror.Stored(ctx, ref); err != nil {
			return err
		}
	}
	if raw.Verb == render.VerbDelete {
		return o.countInstances(ctx, step)
	}
	if step.CRD = o.mirror.KnownCRD(raw.Resource.GroupResource().String()); step.CRD != nil {
		step.CRDTemplate = o.crdWriters[step.CRD.Outline.Name]
		return nil
	}
	return o.dropTooNew(ctx, step)
}

// After reads the server's answer.
func (o *Observer) After(ctx context.Context, raw *render.Step) (again bool, err error) {
	if err := o.mirror.Err(); err != nil {
		return false, err
	}
	step := o.steps[raw]
	if raw.Err != nil {
		if again, err = o.readRefusal(ctx, step); again || err != nil {
			return again, err
		}
	}
	o.readWarnings(step, raw.Warnings)
	if err := errors.Join(o.matchWebhooks(ctx, step), o.mirror.AfterStep(ctx, raw)); err != nil || !step.Succeeded() {
		return false, err
	}
	return false, o.tookEffect(ctx, step)
}

func (o *Observer) tookEffect(ctx context.Context, step *Step) error {
	switch {
	case mirror.IsWebhookConfiguration(step.Resource.GroupResource()):
		return o.wroteWebhooks(step)
	case step.Resource == mirror.CRDs && step.Verb == render.VerbWrite:
		o.crdWriters[step.Stated.GetName()] = step.Template
		return nil
	}
	return o.noteRollout(ctx, step)
}

// ApplyCRDs writes CRDs ahead of Helm, as an administrator or a GitOps tool does.
func (o *Observer) ApplyCRDs(ctx context.Context, method mirror.Method, objects []*render.Object) error {
	for _, object := range objects {
		if !isCRD(object.Stated) {
			continue
		}
		if err := o.rememberCRD(ctx, object.Stated.GetName()); err != nil {
			return err
		}
		before := o.mirror.Current(mirror.RefTo(mirror.CRDs, object.Stated))
		raw, err := o.mirror.WriteCRD(ctx, method, object)
		if err != nil {
			return err
		}
		step := &Step{Step: raw, Before: before, Refusal: raw.Err, Faults: refusal.Read(raw.Err, raw.Stated)}
		if step.HasFault(refusal.ServerFault) {
			return fmt.Errorf("the sandbox failed to judge CRD %s: %w", object.Stated.GetName(), raw.Err)
		} else if raw.Err == nil {
			o.crdWriters[object.Stated.GetName()] = object.Template
		}
		o.evidence.Steps = append(o.evidence.Steps, step)
	}
	return nil
}

// Finish asks what is left to ask once Helm is done.
func (o *Observer) Finish(ctx context.Context, run *render.Run) (*Evidence, error) {
	if err := o.mirror.Err(); err != nil {
		return nil, err
	}
	o.evidence.Run = run
	for _, raw := range run.Steps {
		if api := raw.Stated.GetAPIVersion(); raw.Verb == render.VerbBuild && slices.Contains(o.mirror.Facts().Unavailable, api) {
			return nil, fmt.Errorf("the deploy needs the aggregated API %s, which the cluster has but which does not answer; "+
				"kubectl get apiservices shows why", api)
		}
		step := o.steps[raw]
		if step == nil {
			step = &Step{Step: raw, Refusal: raw.Err, AfterPods: raw.Phase.IsHook() && o.waitedBefore(run, raw)}
			if isAPIError(raw.Err) {
				step.Faults = refusal.Read(raw.Err, raw.Stated)
			}
			if raw.Verb == render.VerbAdopt && step.HasFault(refusal.ServerFault) {
				return nil, fmt.Errorf("the sandbox failed to read %s: %w", refOf(raw.Object), raw.Err)
			}
		}
		o.evidence.Steps = append(o.evidence.Steps, step)
	}
	for _, ask := range []func(context.Context) error{o.tryRemainingRollouts, o.findUnboundClaims, o.readBack, o.compareCRDs} {
		if err := ask(ctx); err != nil {
			return nil, err
		}
	}
	return &o.evidence, o.mirror.Err()
}

// waitedBefore is for a step that the observer did not see, as its object did not build.
func (o *Observer) waitedBefore(run *render.Run, raw *render.Step) bool {
	earlier := run.Steps[:slices.Index(run.Steps, raw)]
	return raw.Phase == render.PhasePostHook && o.evidence.Options.Wait || slices.ContainsFunc(earlier, func(step *render.Step) bool {
		return step.Phase.IsHook() && step.Stored != nil && runsToCompletion(step.Stored)
	})
}

func isAPIError(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}
