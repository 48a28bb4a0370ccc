package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/render"
)

func duplicateKey() rule {
	return rule{
		name:    "duplicate-key",
		summary: "A YAML map has a key twice, and the first value is lost.",
		meaning: `Helm keeps the last value and says nothing. A key that is repeated with the same value is not
reported.`,
		fix: `Merge the two.`,

		eachEntry: checkDuplicateKeys,
	}
}

func checkDuplicateKeys(_ *inquiry, entry *evidence.Entry) (drafts []Draft) {
	// Generated CRDs are most of a chart's text, and have no such slips.
	const largestHandWritten = 64 << 10
	if entry.Verb != render.VerbWrite || entry.Resource == crd.Resource && len(entry.Text) > largestHandWritten {
		return nil
	}
	for _, path := range fields.Duplicates(entry.Text) {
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
