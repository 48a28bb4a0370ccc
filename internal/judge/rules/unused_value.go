package rules

import "github.com/chartcheck/chartcheck/internal/finding"

func unusedValue() rule {
	return rule{
		name:    "unused-value",
		summary: "The values have a key that no template reads.",
		meaning: `Helm takes any key, so one that is misspelt, misplaced or outdated does nothing, and the default
applies. A key counts as read if any branch of a template, a helper or a subchart can reach it, and so does all
below a value that is printed whole, looped over or indexed by a computed name. A copy of the chart's default, an
empty value and the holder of an anchor are left alone. It is a note for a key that other charts may share and
that resembles none of this one's: one under global, or one that a plan gives to another chart too.`,
		fix: `Correct the key, or remove it. A key that starts with x- is never reported.`,

		check: checkUnusedValues,
	}
}

func checkUnusedValues(e *inquiry) (drafts []Draft) {
	for _, unused := range e.Values.Unused {
		draft := general(finding.Warning, "no template reads the value %s", unused.Path)
		draft.Field, draft.Setting, draft.OnKey = unused.Path.String(), &unused.Setting, true
		if unused.Nearest != nil {
			draft = draft.hint("did you mean %s?", unused.Nearest)
		} else if draft = draft.hint("remove it, or look up its name in the chart's values.yaml"); unused.IsShared {
			draft.Severity, draft.KeepsSeverity = finding.Note, true
		}
		drafts = append(drafts, draft)
	}
	return drafts
}
