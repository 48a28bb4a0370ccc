package rules

import (
	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func duplicateKey() rule {
	return rule{eachStep: checkDuplicateKeys, Rule: finding.Rule{
		Name:    "duplicate-key",
		Summary: "A YAML map has a key twice, and the first value is lost.",
		Meaning: `Helm keeps the last value and says nothing. A key that is repeated with the same value is not reported.`,
		Fix:     `Merge the two.`,
	}}
}

func checkDuplicateKeys(_ *deploy, step *gate.Step) (drafts []Draft) {
	// Generated CRDs are most of a chart's text, and have no such slips.
	const largestHandWritten = 64 << 10
	if step.Verb != render.VerbWrite || step.Resource == mirror.CRDs && len(step.Text) > largestHandWritten {
		return nil
	}
	for _, path := range fields.Duplicates(step.Text) {
		if step.Item >= 0 {
			if !path.HasPrefix(fieldpath.Keys("items").Item(step.Item)) {
				continue
			}
			path = path[2:]
		}
		draft := about(finding.Warning, step.Object, path, "%s is given twice, and only the last value is kept", path)
		draft.OnKey = true
		drafts = append(drafts, draft.hint("merge the two"))
	}
	return drafts
}
