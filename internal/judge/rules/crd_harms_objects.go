package rules

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func crdHarmsObjects() rule {
	return rule{
		name:    "crd-harms-objects",
		summary: "A CRD's new schema refuses existing objects, or drops their fields.",
		meaning: `The server does not check stored objects when their CRD changes. A field that the schema has lost
can no longer be read, and goes with the next write. An invalid object can no longer be edited as it
is, or restored from a backup.`,
		fix: `Mend the objects before the upgrade, give a new required field a default, or keep the old field.`,

		check: checkHarmedObjects,
	}
}

func checkHarmedObjects(e *inquiry) (drafts []Draft) {
	for _, shipped := range e.CRDs {
		var outcomes []string
		names, problems := map[string][]string{}, map[string]string{}
		for _, harm := range shipped.Harmed {
			field := generalField(harm.Field)
			outcome := "would lose " + field
			if harm.Problem != "" {
				// The first object's text stands for all with a fault in this field.
				problems[field] = cmp.Or(problems[field], harm.Problem)
				outcome = "would be invalid: " + problems[field]
			}
			if names[outcome] == nil {
				outcomes = append(outcomes, outcome)
			}
			names[outcome] = append(names[outcome], path.Join(harm.Namespace, harm.Name))
		}
		for _, outcome := range outcomes {
			harmed := slices.Compact(names[outcome])
			draft := about(finding.Warning, shipped.Object, fieldpath.Keys("spec", "versions"),
				"under the new schema %s (%s) %s",
				count(len(harmed), "existing "+shipped.After.Outline.Spec.Names.Kind), some(harmed, 5), outcome)
			draft.Detail = strings.Join(harmed, "\n")
			drafts = append(drafts,
				draft.hint("save them and mend them first: kubectl get %s -A -o yaml", shipped.After.Outline.Name))
		}
	}
	return drafts
}

// generalField writes a path as it holds for every object, with [*] for an index.
func generalField(field fieldpath.Path) string {
	var text strings.Builder
	for _, step := range field {
		if step.IsIndex {
			text.WriteString("[*]")
		} else {
			text.WriteString("." + step.Key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
