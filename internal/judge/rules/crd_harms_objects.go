package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/lists"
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
		// The first object's text stands for all with a fault in the same field.
		for _, alike := range lists.GroupBy(shipped.Harmed, func(harm evidence.Harmed) string {
			return fmt.Sprint(generalField(harm.Field), harm.Problem == "")
		}) {
			outcome := "would be invalid: " + alike[0].Problem
			if alike[0].Problem == "" {
				outcome = "would lose " + generalField(alike[0].Field)
			}
			var names []string
			for _, harm := range alike {
				names = append(names, path.Join(harm.Namespace, harm.Name))
			}
			names = slices.Compact(names)
			definition := shipped.After.Outline
			draft := about(finding.Warning, shipped.Object, fieldpath.Keys("spec", "versions"),
				"under the new schema %s (%s) %s",
				count(len(names), "existing "+definition.Spec.Names.Kind+" object"), some(names, 5), outcome)
			drafts = append(drafts, draft.detail(strings.Join(names, "\n")).
				hint("save them and mend them first: kubectl get %s -A -o yaml", definition.Name))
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
