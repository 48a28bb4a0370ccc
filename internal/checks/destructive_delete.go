package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/fieldpath"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/mirror"
	"github.com/chartcheck/chartcheck/internal/observe"
	"github.com/chartcheck/chartcheck/internal/workload"
	"github.com/chartcheck/chartcheck/render"
)

func destructiveDelete() rule {
	return rule{eachStep: checkDestructiveDelete, Rule: finding.Rule{
		Name:    "destructive-delete",
		Summary: "The upgrade deletes something that holds data or is still in use.",
		Meaning: `Helm deletes what the last release had and the new one lacks. A CRD takes all its objects with it, a
Namespace all that is in it, and a claim usually its volume. An object that has become a hook, or has
moved to crds/, counts as gone.`,
		Fix: `Annotate the live object with helm.sh/resource-policy=keep before the upgrade, or go on rendering it.`,
	}}
}

func checkDestructiveDelete(d *deploy, step *observe.Step) []Draft {
	if step.Phase != render.PhaseStored || !step.Succeeded() || step.Before == nil || d.isWrittenAgain(step) {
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

// isWrittenAgain is true of an object without data of its own that a later hook puts back.
func (d *deploy) isWrittenAgain(deleted *observe.Step) bool {
	holdsData := slices.Contains([]string{"CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"}, deleted.Stated.GetKind())
	return !holdsData && d.Mirror.Current(mirror.RefTo(deleted.Resource, deleted.Stated)) != nil
}

func (d *deploy) userOf(deleted *observe.Step) (*observe.Step, fieldpath.Path) {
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
