package rules

import (
	"fmt"
	"reflect"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

func alreadyExists() rule {
	return rule{
		name:    "already-exists",
		summary: "Helm creates an object whose name is taken.",
		meaning: `The chart renders the object twice, or a hook meets what an earlier run left: a delete policy
without before-hook-creation leaves it in place, and Helm never deletes a hook that is a CRD.
Where Helm writes the second of two different objects over the first, this is a warning.`,
		fix: `Remove or rename one of the two. For a hook, add before-hook-creation to helm.sh/hook-delete-policy.`,

		check:     checkOverwritten,
		eachEntry: refusals(explainAlreadyExists, refusal.AlreadyExists),
	}
}

func explainAlreadyExists(e *inquiry, entry *evidence.Entry, _ refusal.Fault, draft Draft) Draft {
	draft.Path = atName()
	twin := e.earlier(entry, func(other *evidence.Entry) bool {
		return other.Did(render.VerbWrite) && other.ID() == entry.ID()
	})
	if twin != nil && twin.Phase == render.PhaseNamespace {
		return draft.hint("--create-namespace has just made it; leave out that flag or this object")
	} else if twin != nil {
		draft.Message = fmt.Sprintf("%s: it already exists, as the chart also has it in %s", draft.Object,
			twin.Template)
		return draft.hint("remove or rename one of the two")
	}
	if entry.Phase.IsHook() && entry.Resource == crd.Resource {
		return draft.hint("Helm never deletes a hook that is a CRD, so it can run only once; " +
			"move it to crds/ or templates/")
	} else if entry.Phase.IsHook() {
		draft = draft.hint("add before-hook-creation to the hook's helm.sh/hook-delete-policy, or: kubectl delete %s",
			kubectlName(entry.Stated))
	}
	return draft
}

// checkOverwritten is for an upgrade and for server-side apply, which take a repeated object for an update.
func checkOverwritten(e *inquiry) (drafts []Draft) {
	written := map[finding.Object]*evidence.Entry{}
	for _, entry := range e.own {
		if entry.Phase != render.PhaseManifest || !entry.Did(render.VerbWrite) || entry.Stated.GetName() == "" {
			continue
		}
		name := entry.ID()
		if first := written[name]; first != nil && !reflect.DeepEqual(first.Stated, entry.Stated) {
			drafts = append(drafts, about(finding.Warning, entry.Object, atName(),
				"it is written over another of this name, from %s", first.Template).
				hint("remove or rename one of the two"))
		}
		written[name] = entry
	}
	return drafts
}
