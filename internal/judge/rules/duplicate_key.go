package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func duplicateKey() rule {
	return rule{
		name:    "duplicate-key",
		summary: "A YAML map has a key twice, and the first value is lost.",
		meaning: `Helm keeps the last value and says nothing, in a template's output as in a values file. Of two objects
with no --- between them it creates only the last. A key that is repeated with the same value is not reported. It
is a note in values that a deployer hands on as a text, as a template may have joined them on purpose.`,
		fix: `Merge the two, or put --- between the objects.`,

		check:     checkRepeatedValues,
		eachEntry: checkDuplicateKeys,
	}
}

func checkDuplicateKeys(_ *inquiry, entry *evidence.Entry) (drafts []Draft) {
	// Generated CRDs are most of a chart's text, and have no such slips.
	const largestHandWritten = 64 << 10
	if entry.Verb != render.VerbWrite || entry.Resource == crd.Resource && len(entry.Text) > largestHandWritten {
		return nil
	}
	duplicates := fields.Duplicates(entry.Text)
	if len(duplicates) == 0 {
		return nil
	} else if lost := fields.Overwritten(entry.Text); len(lost) > 0 && entry.Item < 0 {
		return []Draft{about(finding.Warning, entry.Object, nil,
			"it takes the place of %s, as no --- stands between them", some(lost, 4)).
			hint("start each object with a line of ---; in a range, put that inside the loop")}
	}
	for _, path := range duplicates {
		if entry.Item >= 0 {
			if !path.HasPrefix(fieldpath.Keys("items").Item(entry.Item)) {
				continue
			}
			path = path[2:]
		}
		draft := about(finding.Warning, entry.Object, path, "%s is given twice, and only the last value is kept", path)
		draft.OnKey = true
		drafts = append(drafts, draft.hint("merge the two"))
	}
	return drafts
}

func checkRepeatedValues(e *inquiry) (drafts []Draft) {
	for _, repeated := range e.Values.Repeated {
		draft := general(finding.Warning, "%s is given twice in %s, and only the last value is kept",
			repeated.Path, repeated.File)
		if draft.Field = repeated.Path.String(); plan.IsMadeUp(repeated.File) {
			// A template that joins common values and a release's own means the later to win.
			draft.Severity, draft.KeepsSeverity = finding.Note, true
		} else {
			draft.Setting, draft.OnKey = &repeated, true
		}
		drafts = append(drafts, draft.hint("merge the two"))
	}
	return drafts
}
