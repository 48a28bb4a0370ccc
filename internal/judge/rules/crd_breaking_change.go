package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func crdBreakingChange() rule {
	return rule{check: checkBreakingChanges, Rule: finding.Rule{
		Name:    "crd-breaking-change",
		Summary: "A CRD changes in a way that could break objects, though none here.",
		Meaning: `A field or version is removed, a field becomes required, or a type, bound, enum or rule is narrowed.
No object of this target is hit, but those of other clusters may be.`,
		Fix: `Check against a cluster that has real objects, or make the change in a new version of the CRD.`,
	}}
}

func checkBreakingChanges(e *inquiry) (drafts []Draft) {
	for _, shipped := range e.CRDs {
		var changes []string
		for _, change := range shipped.Breaks {
			if !slices.ContainsFunc(shipped.Harmed, func(harm evidence.Harmed) bool { return generalField(harm.Field) == change.Field }) {
				changes = append(changes, change.Text)
			}
		}
		if changes = slices.Compact(changes); len(changes) > 0 {
			draft := about(finding.Note, shipped.Object, fieldpath.Keys("spec", "versions"), "the new schema could break objects on other clusters: %s", some(changes, 4))
			draft.Detail = strings.Join(changes, "\n")
			drafts = append(drafts, draft.hint("run chartcheck against a cluster that has some: kubectl get %s -A", shipped.After.Outline.Name))
		}
	}
	return drafts
}
