package rules

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
	"github.com/chartcheck/chartcheck/render"
)

func unknownKind() rule {
	return rule{eachStep: checkUnknownKind, Rule: finding.Rule{
		Name:    "unknown-kind",
		Summary: "The cluster does not serve an object's kind at its apiVersion.",
		Meaning: `Helm maps every kind in the manifest before it creates anything, so a CRD in templates/ or in a
hook comes too late, and an upgrade never installs crds/. The finding says which case it is.`,
		Fix: `Put the CRD in crds/ or install it first, or correct the apiVersion or kind. If the real cluster
has the CRD, check against that cluster or pass the CRD with --crds.`,
	}}
}

func isUnknownKind(step *gate.Step) bool {
	return step.Verb == render.VerbBuild && (meta.IsNoMatchError(step.Err) || strings.Contains(step.Err.Error(), "no matches for kind"))
}

func checkUnknownKind(d *deploy, step *gate.Step) []Draft {
	if step.Phase == render.PhaseStored || !isUnknownKind(step) {
		return nil
	}
	object := step.Object
	if object.Stated.IsList() {
		object = d.firstUnknownItem(object)
	}
	kind := object.Stated.GroupVersionKind()
	if reason := d.mayBeServed(step, kind); reason != "" {
		draft := about(finding.Note, object, nil, "not checked: %s", reason)
		draft.Rule = notChecked().Name
		return []Draft{draft}
	}
	if d.refusedKinds.Has(kind.GroupKind()) && d.crdStep(kind, render.PhaseCRDs) != nil || d.hasUnreadableCRD(kind) {
		return nil
	}
	field, reason, hint := d.whyUnknown(step, kind)
	return []Draft{about(finding.Error, object, fieldpath.Keys(field), "the cluster does not serve %s in %s: %s",
		kind.Kind, kind.GroupVersion(), reason).detail(step.Err).hint("%s", hint)}
}

func (d *deploy) firstUnknownItem(list *render.Object) *render.Object {
	items, err := list.Stated.ToList()
	for i := 0; err == nil && i < len(items.Items); i++ {
		if _, served := d.Mirror.Catalog.Find(items.Items[i].GroupVersionKind()); !served {
			item := *list
			item.Item, item.Stated = i, &items.Items[i]
			return &item
		}
	}
	return list
}

// mayBeServed gives a reason to think that the real cluster would serve what the sandbox cannot.
func (d *deploy) mayBeServed(step *gate.Step, kind schema.GroupVersionKind) string {
	if d.Mirror.Catalog.Assumes(kind) {
		return "--api-versions names its API, but gives no schema; pass its CRD with --crds"
	}
	if !step.Phase.IsHook() || !step.AfterPods || len(d.Mirror.Catalog.Versions(kind.GroupKind())) > 0 {
		return ""
	}
	if slices.ContainsFunc(d.written("APIService"), func(service *unstructured.Unstructured) bool {
		return service.GetName() == kind.Version+"."+kind.Group
	}) {
		return "the chart's own aggregated API serves it"
	}
	writer := d.crdJob
	if writer == nil && step.Phase == render.PhasePostHook {
		writer = d.crdWorkload
	}
	if writer != nil {
		return fmt.Sprintf("its CRD is not there, but %s runs first and may install it", Identify(writer.Stated))
	}
	return ""
}

// hasUnreadableCRD is true where a file of crds/ that seems to define the kind has its own error.
func (d *deploy) hasUnreadableCRD(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(d.Steps, func(step *gate.Step) bool {
		return step.Phase == render.PhaseCRDs && step.Verb == render.VerbBuild && seemsToDefine(step.Text, kind)
	})
}

func seemsToDefine(text string, kind schema.GroupVersionKind) bool {
	return strings.Contains(text, "CustomResourceDefinition") && strings.Contains(text, kind.Group) &&
		regexp.MustCompile(`kind"?: *["']?`+regexp.QuoteMeta(kind.Kind)+`\b`).MatchString(text)
}

func defines(object *render.Object, kind schema.GroupVersionKind) bool {
	defined, isCRD := definedKind(object.Stated)
	return isCRD && defined == kind.GroupKind()
}

func definesVersion(object *render.Object, version string) bool {
	versions, _ := fieldpath.Keys("spec", "versions").Get(object.Stated.Object)
	list, _ := versions.([]any)
	return slices.ContainsFunc(list, func(item any) bool {
		each, _ := item.(map[string]any)
		return each["name"] == version && each["served"] == true
	})
}

func (d *deploy) crdStep(kind schema.GroupVersionKind, phases ...render.Phase) *gate.Step {
	for _, step := range d.Steps {
		if slices.Contains(phases, step.Phase) && defines(step.Object, kind) && definesVersion(step.Object, kind.Version) {
			return step
		}
	}
	return nil
}

func (d *deploy) whyUnknown(step *gate.Step, kind schema.GroupVersionKind) (field, reason, hint string) {
	const moveToCRDs = "move the CRD to crds/, install it first, or make this object a post-install and post-upgrade hook"
	for _, shipped := range d.CRDs {
		if !defines(shipped.Object, kind) || !definesVersion(shipped.Object, kind.Version) || shipped.Object.Phase != render.PhaseCRDs {
			continue
		}
		if shipped.After != nil && shipped.After.Conflict != "" {
			return "kind", "its CRD has a name that " + shipped.After.Conflict + " already has", "rename one of the two"
		}
		return "kind", "its CRD is in crds/, " + d.whyNotApplied(shipped), "apply it first: " + d.applyCommand(shipped)
	}
	if d.crdStep(kind, render.PhaseManifest) != nil {
		return "kind", "its CRD is in templates/, and Helm maps every kind before it applies any of them", moveToCRDs
	}
	for _, dropped := range d.Run.Dropped {
		if defines(dropped, kind) {
			return "kind", fmt.Sprintf("its CRD is a %q hook, which Helm 3 and 4 skip", hookOf(dropped)), "move the CRD to crds/, and remove the annotation"
		}
	}
	if d.crdStep(kind, render.PhasePreHook, render.PhasePostHook) != nil {
		if step.Phase.IsHook() {
			return "kind", "its CRD is in a hook that runs later", "give the CRD an earlier hook or a lower helm.sh/hook-weight"
		}
		return "kind", "its CRD is in a hook, and Helm maps every kind of the manifest before it runs hooks", moveToCRDs
	}
	if versions := d.servedVersions(kind); len(versions) > 0 {
		return "apiVersion", "it is served at another version: " + strings.Join(versions, ", "), "use apiVersion " + versions[0]
	}
	for _, file := range d.Chart.Sources {
		if !seemsToDefine(string(file.Data), kind) || file.Name == step.Template {
			continue
		}
		if slices.ContainsFunc(d.Run.Sources, func(enabled render.File) bool { return bytes.Equal(enabled.Data, file.Data) }) {
			return "kind", "its CRD is in " + file.Name + ", which gives none for this deploy", "set the value that renders the CRD, and see that it is installed first"
		}
		return "kind", "its CRD is in a disabled subchart (" + file.Name + ")", "enable the subchart, or install the CRD first"
	}
	return d.whyNowhere(kind)
}

// servedVersions looks in the kind's own group, and for Kubernetes' own kinds in the groups that they moved to.
func (d *deploy) servedVersions(kind schema.GroupVersionKind) (versions []string) {
	groups := []string{kind.Group}
	if len(d.Mirror.Catalog.Versions(kind.GroupKind())) == 0 && !strings.Contains(kind.Group, ".") {
		groups = d.Mirror.Catalog.Groups()
	}
	for _, group := range groups {
		for _, entry := range d.Mirror.Catalog.Versions(schema.GroupKind{Group: group, Kind: kind.Kind}) {
			versions = append(versions, entry.APIVersion())
		}
	}
	return versions
}

func (d *deploy) whyNowhere(kind schema.GroupVersionKind) (field, reason, hint string) {
	var kinds []string
	for _, entry := range d.Mirror.Catalog.Entries(kind.Group) {
		kinds = append(kinds, entry.Kind)
	}
	if closest, found := suggest.Closest(kind.Kind, kinds); found {
		return "kind", "there is no such kind", "did you mean " + closest + "?"
	}
	if scheme.Scheme.IsGroupRegistered(kind.Group) {
		return "kind", fmt.Sprintf("Kubernetes 1.%d has no such API, or it is switched off", d.Mirror.Sandbox.Minor()),
			"remove the object, or render it only if .Capabilities.APIVersions.Has \"" + kind.GroupVersion().String() + "/" + kind.Kind + "\""
	}
	if closest, found := suggest.Closest(kind.Group, d.Mirror.Catalog.Groups()); found && len(d.Mirror.Catalog.Versions(schema.GroupKind{Group: closest, Kind: kind.Kind})) > 0 {
		return "apiVersion", "there is no such group", "did you mean " + closest + "?"
	}
	return "kind", "its CRD is nowhere in the chart or the cluster", "install the CRD first; if the real cluster has it, pass it with --crds"
}
