package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// connect gives Helm its clients, with the gate as their observer.
func (d *Deployer) connect(ctx context.Context, g *gate.Gate, op plan.Op) (render.Helm, render.Cluster, error) {
	release := op.Release
	helm, err := d.Helms.Get(release.Helm)
	if err != nil {
		return nil, render.Cluster{}, err
	}
	d.Redactor.SpareParts(release.Options.Release, release.Options.Namespace, release.Options.StorageNamespace)
	watcher := &observer{
		gate: g, options: release.Options, redactor: d.Redactor, counter: counter{limits: d.Limits},
		underWay: map[*render.Step]*gate.Request{},
	}
	if op.Action == plan.Deploy {
		watcher.manner = fmt.Sprintf("%d %+v %v %v", release.Helm, release.Options, release.Marks, release.Patches)
	}
	cluster, err := g.User.Clients(ctx, !release.NoLookup)
	cluster.Log, cluster.Observer = d.Log, watcher
	return helm, cluster, err
}

func (d *Deployer) manage(ctx context.Context, g *gate.Gate, op plan.Op) (*render.Run, error) {
	helm, cluster, err := d.connect(ctx, g, op)
	if err != nil {
		return nil, err
	}
	switch stored, options := helm.(render.Lifecycle), op.Release.Options; op.Action {
	case plan.Rollback:
		return stored.Rollback(ctx, cluster, options, op.Revision)
	case plan.Uninstall:
		return stored.Uninstall(ctx, cluster, options)
	case plan.Test:
		return stored.Test(ctx, cluster, options)
	}
	return nil, fmt.Errorf("there is no action %q", op.Action)
}

func (d *Deployer) deploy(ctx context.Context, g *gate.Gate, op plan.Op, out *Outcome, isFinal bool) error {
	release := op.Release
	helm, cluster, err := d.connect(ctx, g, op)
	if err != nil {
		return err
	}
	// Only an upgrade heeds the status of a record.
	cluster.Disposable = cluster.Disposable && isFinal
	d.Progress("running Helm " + helm.Version())
	options := release.Options
	cluster.PostRenderer, options.SkipCRDs = postRenderer(release), options.SkipCRDs || release.CRDs != ""
	run, err := helm.Deploy(ctx, cluster, out.Main.Chart, options)
	if err != nil {
		return err
	}
	learnUnsentSecrets(ctx, d.Redactor, run)
	if missed := g.Mirror.Gaps.All()[evidence.GapLookup]; run.Err != nil && len(missed) > 0 && !release.NoLookup {
		return fmt.Errorf("the chart did not render after a lookup that %s cannot answer (%s); "+
			"a snapshot takes --include and --secrets: %w",
			g.Mirror.Facts().Description, strings.Join(missed, ", "), run.Err)
	}
	if run.Err != nil && needsStoredValues(g.Mirror.Gaps.All(), release, run) {
		return fmt.Errorf("the chart did not render without the values of release %s, "+
			"whose records were not read; a snapshot takes --releases: %w", release.Options.Release, run.Err)
	}
	out.Main.Run, out.Former = run, cluster.Observer.(*observer).former
	return nil
}

// needsStoredValues is true of a failure that the values which an upgrade reuses may prevent.
func needsStoredValues(gaps map[evidence.Gap][]string, release plan.Release, run *render.Run) bool {
	options, values, text := release.Options, release.Chart.Values, run.Err.Error()
	given := slices.Concat(
		values.Files, values.Set, values.SetString, values.SetFile, values.SetJSON, values.SetLiteral)
	exists, mayExist := len(gaps[evidence.GapUpgrade]) > 0, len(gaps[evidence.GapRelease]) > 0
	reuses := (exists || mayExist) && (options.ReuseValues || options.ResetThenReuseValues) || exists && len(given) == 0
	return reuses && !options.ResetValues && !run.Upgrade &&
		!strings.Contains(text, "parse error") && !strings.Contains(text, "requires kubeVersion")
}

// outputOf takes nil for the chart of an action that needs none.
func outputOf(chart *render.Chart, run *render.Run) evidence.Output {
	output := evidence.Output{
		Upgrade: run.Upgrade, Revision: run.Revision, StoredRevision: run.StoredRevision, ServerSide: run.ServerSide,
		Uninstalled: run.Uninstalled, StoredVersion: run.StoredVersion, Enabled: run.Sources,
		Manifest: run.Manifest, Hooks: run.Hooks, UnknownHooks: run.Dropped, CRDs: run.CRDs,
	}
	if chart != nil {
		output.Files, output.Sources, output.IsDir = chart.Files, chart.Sources, chart.IsDir
	}
	if run.Err != nil {
		output.Error = run.Err.Error()
	}
	return output
}

// observer puts Helm's steps to the gate. Nothing else outside render touches a step.
type observer struct {
	gate     *gate.Gate
	options  render.Options
	manner   string
	redactor *redact.Redactor
	counter  counter
	underWay map[*render.Step]*gate.Request
	// former is the manifest of the stored release.
	former []*render.Object
}

func (o *observer) Built(ctx context.Context, objects []*render.Object) error {
	for _, object := range objects {
		o.redactor.AddSecret(object.Stated)
		// A Secret often holds the name of the release's Service.
		if name := object.Stated.GetName(); strings.Contains(name, o.options.Release) {
			o.redactor.Spare(name)
		}
		if !object.Resource.Empty() {
			o.redactor.Spare(object.Stated.GetKind())
		}
	}
	if err := o.counter.admit(objects); err != nil {
		return err
	} else if len(objects) > 0 && objects[0].Phase == render.PhaseStored {
		o.former = append(o.former, objects...)
	}
	// An object of which only the name is known is enough to show that another release has it.
	return o.gate.Prefetch(ctx, objects, func(stub *unstructured.Unstructured) bool {
		return objects[0].Phase == render.PhaseManifest && !o.options.TakeOwnership &&
			!render.Owns(o.options.Release, o.options.Namespace, stub)
	})
}

func (o *observer) Before(ctx context.Context, step *render.Step) error {
	// How a later revision is written depends on the one before it too.
	if step.Phase == render.PhaseRecord && !strings.HasSuffix(step.Stated.GetName(), ".v1") {
		o.manner = ""
	}
	request := &gate.Request{Object: step.Object, Verb: step.Verb, Body: step.Sent, Manner: o.manner}
	o.underWay[step] = request
	err := o.gate.Before(ctx, request)
	step.Sent, step.Skipped, step.Alone = request.Body, request.Answered, step.Alone || request.Alone
	return err
}

func (o *observer) After(ctx context.Context, step *render.Step) (again bool, err error) {
	return o.gate.After(ctx, o.underWay[step], o.answerOf(step))
}

func (o *observer) Refused(ctx context.Context, step *render.Step) error {
	o.redactor.AddSecret(step.Stated)
	return o.gate.Refused(ctx, step.Object, step.Verb, o.answerOf(step))
}

func (o *observer) Await(ctx context.Context, steps []*render.Step) error {
	objects := make([]*render.Object, len(steps))
	for i, step := range steps {
		objects[i] = step.Object
	}
	return o.gate.Await(ctx, objects)
}

func (o *observer) answerOf(step *render.Step) gate.Answer {
	answer := gate.Answer{
		Answer: mirror.Answer{Stored: step.Stored, Warnings: step.Warnings, Err: cmp.Or(step.Err, step.Ignored)},
		Kept:   step.Kept, Tolerated: step.Err == nil && step.Ignored != nil,
	}
	if status := apierrors.APIStatus(nil); step.Err != nil && !errors.As(step.Err, &status) {
		answer.Faults = []refusal.Fault{o.ownFault(step)}
	}
	return answer
}

// ownFault reads an error that is Helm's own, such as for a patch that it cannot make.
func (o *observer) ownFault(step *render.Step) refusal.Fault {
	text := strings.Join(strings.Fields(strings.TrimPrefix(step.Err.Error(), "1 error occurred:\n\t* ")), " ")
	fault := refusal.Fault{Kind: refusal.Other, Message: text}
	switch owner, exists := errors.AsType[*render.OwnershipError](step.Err); {
	case exists:
		fault.Kind = refusal.NotOwned
		if owner.Release != "" && (owner.Release != o.options.Release || owner.Namespace != o.options.Namespace) {
			fault.Subject = fmt.Sprintf("release %s in namespace %s", owner.Release, owner.Namespace)
		}
	case step.Verb == render.VerbBuild &&
		(meta.IsNoMatchError(step.Err) || strings.Contains(text, "no matches for kind")):
		fault.Kind = refusal.UnknownKind
	case step.Verb == render.VerbBuild, step.Verb == render.VerbAdopt, strings.Contains(text, "name may not be empty"):
		fault.Kind = refusal.Malformed
	}
	return fault
}
