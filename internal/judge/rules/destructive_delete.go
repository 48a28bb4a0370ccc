package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func destructiveDelete() rule {
	return rule{eachStep: checkDestructiveDelete, Rule: finding.Rule{
		Name:    "destructive-delete",
		Summary: "The upgrade deletes something that holds data or is still in use.",
		Meaning: `Helm deletes what the last release had and the new one lacks. A CRD takes all its objects with it, a
Namespace all that is in it, and a claim usually its volume. An object that has become a hook, or has
moved to crds/, counts as gone. A hook is deleted each time that it runs again.`,
		Fix: `Annotate the live object with helm.sh/resource-policy=keep before the upgrade, or go on rendering it.`,
	}}
}

func checkDestructiveDelete(d *deploy, step *gate.Step) []Draft {
	if step.Verb != render.VerbDelete || !step.Succeeded() || step.Before == nil || d.isWrittenAgain(step) || step.Phase.IsHook() && d.madeEarlier(step) {
		return nil
	}
	var harms []string
	switch {
	case step.Resource == mirror.CRDs && step.Instances < 0:
		harms = append(harms, "with all its custom resources, which could not be counted")
	case step.Resource == mirror.CRDs:
		harms = append(harms, "with its "+count(step.Instances, "custom resource"))
	case step.Resource == mirror.Namespaces:
		harms = append(harms, "with everything in it")
	case step.Stated.GetKind() == "PersistentVolumeClaim":
		harms = append(harms, "and its data with it unless the volume is retained")
	}
	if step.Phase.IsHook() {
		if len(harms) == 0 {
			return nil
		}
		return []Draft{about(finding.Warning, step.Object, fieldpath.Keys("metadata", "annotations", "helm.sh/hook"),
			"it is a hook, so Helm deletes the live one before it makes it anew, %s", harms[0]).
			hint("make it an ordinary object and adopt it with helm upgrade --take-ownership, or a hook of pre-install alone")}
	}
	user, path := d.userOf(step)
	if user != nil {
		harms = append(harms, fmt.Sprintf("while %s still uses it", Identify(user.Stated)))
	}
	if len(harms) == 0 {
		return nil
	}
	draft := about(finding.Warning, step.Object, nil, "the upgrade deletes it, %s", strings.Join(harms, ", "))
	if user != nil {
		draft.At, draft.Path = user.Object, path
	}
	return []Draft{draft.hint("to keep it, first run: kubectl annotate %s helm.sh/resource-policy=keep", kubectlName(step.Stated))}
}

// madeEarlier is true of a hook that this deploy has itself created, and that holds nothing yet.
func (d *deploy) madeEarlier(deleted *gate.Step) bool {
	return slices.ContainsFunc(d.Steps[:slices.Index(d.Steps, deleted)], func(step *gate.Step) bool {
		return step.Verb == render.VerbWrite && step.Phase.IsHook() && Identify(step.Stated) == Identify(deleted.Stated)
	})
}

// isWrittenAgain is true of an object without data of its own that a later hook puts back.
func (d *deploy) isWrittenAgain(deleted *gate.Step) bool {
	holdsData := slices.Contains([]string{"CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"}, deleted.Stated.GetKind())
	return !holdsData && d.Mirror.Current(mirror.RefTo(deleted.Resource, deleted.Stated)) != nil
}

func (d *deploy) userOf(deleted *gate.Step) (*gate.Step, fieldpath.Path) {
	kind := deleted.Stated.GroupVersionKind()
	for _, step := range d.Steps {
		if step.Verb != render.VerbWrite || step.Phase != render.PhaseManifest && step.Phase != render.PhasePostHook {
			continue
		}
		for _, used := range workload.References(step.Stated) {
			if used.Group == kind.Group && used.Kind == kind.Kind && used.Name == deleted.Stated.GetName() && used.Namespace == deleted.Stated.GetNamespace() {
				return step, used.Path
			}
		}
	}
	return nil, nil
}
