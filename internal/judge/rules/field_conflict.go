package rules

import (
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

func fieldConflict() rule {
	return rule{
		name:    "field-conflict",
		summary: "Another manager owns a field that Helm 4 applies.",
		meaning: `Server-side apply refuses to change a field that kubectl, a controller or another tool last set.
The fault is in that edit as much as in the chart. Helm 4 also applies crds/ on install, and
conflicts with whatever made an existing CRD.`,
		fix: `Pass --force-conflicts to take the field back, or leave it out of the chart. For crds/, pass
--skip-crds. For a release of Flux, pass --field-manager helm-controller.`,

		eachEntry: refusals(explainConflict, refusal.Conflict),
	}
}

func explainConflict(_ *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	if entry.Phase == render.PhaseCRDs {
		return draft.hint("Helm 4 applies crds/ over the cluster's CRD, which %s manages; "+
			"run helm with --force-conflicts, or with --skip-crds", fault.Subject)
	}
	return draft.hint("the fault is not in the chart alone: %s has edited the live object. "+
		"Take the field back with helm upgrade --force-conflicts, or leave it out of the chart", fault.Subject)
}
