package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func unusedValue() rule {
	return rule{
		name:    "unused-value",
		summary: "The values have a key that no template reads.",
		meaning: `Helm takes any key, so one that is misspelt, misplaced or outdated does nothing, and the default
applies. A key counts as read if any branch of a template, a helper or a subchart can reach it, and so does all
below a value that is printed whole, looped over or indexed by a computed name. A copy of the chart's default, an
empty value and the holder of an anchor are left alone. It is a note for a key that other charts may share and
that misspells none of this one's: one under global, or one that a plan gives to another chart too.`,
		fix: `Correct the key, or remove it. A key that starts with x- is never reported.`,

		check: checkUnusedValues,
	}
}

func checkUnusedValues(e *inquiry) (drafts []Draft) {
	var shared []fieldpath.Path
	for _, unused := range e.Values.Unused {
		isMisspelt := len(unused.Nearest) == len(unused.Path) &&
			unused.Path.HasPrefix(unused.Nearest[:len(unused.Path)-1])
		if unused.IsShared && !isMisspelt {
			shared = append(shared, unused.Path)
			continue
		}
		draft := general(finding.Warning, "no template reads the value %s", unused.Path)
		draft.Field, draft.Setting, draft.OnKey = unused.Path.String(), &unused.Setting, true
		if unused.Nearest != nil {
			drafts = append(drafts, draft.hint("did you mean %s?", unused.Nearest))
		} else {
			drafts = append(drafts, draft.hint("remove it, or look up its name in the chart's values.yaml"))
		}
	}
	if len(shared) > 0 {
		draft := general(finding.Note, "no template reads these values, which may be meant for other charts: %s",
			some(namesOf(shared), 5)).detail(strings.Join(namesOf(shared), "\n"))
		draft.KeepsSeverity = true
		drafts = append(drafts, draft)
	}
	return drafts
}
