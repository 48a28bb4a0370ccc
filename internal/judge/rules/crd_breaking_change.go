package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func crdBreakingChange() rule {
	return rule{
		name:    "crd-breaking-change",
		summary: "A CRD changes in a way that could break objects, though none here.",
		meaning: `A field or version is removed, a field becomes required, or a type, bound, enum or rule is narrowed.
No object of this target is hit, but those of other clusters may be.`,
		fix: `Check against a cluster that has real objects, or make the change in a new version of the CRD.`,

		check: checkBreakingChanges,
	}
}

func checkBreakingChanges(e *inquiry) (drafts []Draft) {
	for _, shipped := range e.CRDs {
		var changes []string
		for _, change := range shipped.Breaks {
			shows := func(harm evidence.Harmed) bool { return generalField(harm.Field) == change.Field }
			if !slices.ContainsFunc(shipped.Harmed, shows) {
				changes = append(changes, change.Text)
			}
		}
		if changes = slices.Compact(changes); len(changes) > 0 {
			draft := about(finding.Note, shipped.Object, fieldpath.Keys("spec", "versions"),
				"the new schema could break objects on other clusters: %s", some(changes, 4))
			draft.Detail = strings.Join(changes, "\n")
			drafts = append(drafts, draft.hint("run chartcheck against a cluster that has some: kubectl get %s -A",
				shipped.After.Outline.Name))
		}
	}
	return drafts
}
