package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

func crdNameConflict() rule {
	return rule{
		name:    "crd-name-conflict",
		summary: "A CRD is stored but never served, as another has one of its names.",
		meaning: `Two CRDs of one group cannot share a kind, a plural, a singular or a short name. Helm 4 waits for a
CRD in crds/ to be served, so there this is an error.`,
		fix: `Rename the kind or the short name.`,

		check: checkCRDNames,
	}
}

func checkCRDNames(e *inquiry) (drafts []Draft) {
	for _, shipped := range e.CRDs {
		if shipped.After == nil || shipped.After.Conflict == "" || shipped.Outcome == "" {
			continue
		}
		severity := finding.Warning
		if e.Helm == 4 && (shipped.Object.Phase == render.PhaseCRDs || e.Options.Wait) {
			severity = finding.Error
		}
		drafts = append(drafts, about(severity, shipped.Object, fieldpath.Keys("spec", "names"),
			"it is never served, because %s already has one of its names", shipped.After.Conflict))
	}
	return drafts
}
