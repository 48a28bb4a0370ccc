package rules

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func alreadyExists() rule {
	return rule{check: checkOverwritten, eachStep: refusals(explainAlreadyExists, refusal.AlreadyExists), Rule: finding.Rule{
		Name:    "already-exists",
		Summary: "Helm creates an object whose name is taken.",
		Meaning: `The chart renders the object twice, or a hook meets what an earlier run left: a delete policy
without before-hook-creation leaves it in place, and Helm never deletes a hook that is a CRD.
Where Helm writes the second of two different objects over the first, this is a warning.`,
		Fix: `Remove or rename one of the two. For a hook, add before-hook-creation to helm.sh/hook-delete-policy.`,
	}}
}

func explainAlreadyExists(d *deploy, step *gate.Step, _ refusal.Fault, draft Draft) Draft {
	draft.Path = fieldpath.Keys("metadata", "name")
	for _, earlier := range d.Steps[:slices.Index(d.Steps, step)] {
		if earlier.Verb != render.VerbWrite || !earlier.Succeeded() || Identify(earlier.Stated) != Identify(step.Stated) {
			continue
		}
		if earlier.Phase == render.PhaseNamespace {
			return draft.hint("--create-namespace has just made it; leave out that flag or this object")
		}
		draft.Message = fmt.Sprintf("%s: it already exists, as the chart also has it in %s", draft.Object, earlier.Template)
		return draft.hint("remove or rename one of the two")
	}
	if step.Phase.IsHook() && step.Resource == mirror.CRDs {
		return draft.hint("Helm never deletes a hook that is a CRD, so it can run only once; move it to crds/ or templates/")
	} else if step.Phase.IsHook() {
		draft = draft.hint("add before-hook-creation to the hook's helm.sh/hook-delete-policy, or: kubectl delete %s", kubectlName(step.Stated))
	}
	return draft
}

// checkOverwritten is for an upgrade and for server-side apply, which take a repeated object for an update.
func checkOverwritten(d *deploy) (drafts []Draft) {
	written := map[finding.Object]*gate.Step{}
	for _, step := range d.Steps {
		if step.Phase != render.PhaseManifest || !step.Succeeded() || step.Stated.GetName() == "" {
			continue
		}
		name := Identify(step.Stated)
		if first := written[name]; first != nil && !reflect.DeepEqual(first.Stated, step.Stated) {
			drafts = append(drafts, about(finding.Warning, step.Object, fieldpath.Keys("metadata", "name"),
				"it is written over another of this name, from %s", first.Template).hint("remove or rename one of the two"))
		}
		written[name] = step
	}
	return drafts
}
