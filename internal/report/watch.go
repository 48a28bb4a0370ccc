package report

import (
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// progression is how the findings changed since the check before.
type progression struct {
	// added holds fingerprints.
	added map[string]bool
	fixed []*group
}

// Watch is the text report with the new findings marked and the fixed ones listed.
// On the first check previous is nil, and nothing is marked.
func Watch(previous []finding.Result, r Report) string {
	before, now := digestOf(Report{Results: previous, Verbose: r.Verbose}), digestOf(r)
	return textReport(now, progressionOf(before, now))
}

func progressionOf(previous, current digest) progression {
	// An unchecked result says nothing about which findings there are.
	if len(previous.Results) == 0 || len(previous.unchecked) > 0 || len(current.unchecked) > 0 {
		return progression{}
	}
	since := progression{added: map[string]bool{}}
	for _, g := range current.shown() {
		since.added[g.fingerprint] = true
	}
	// While a chart does not render, the faults of its objects are out of sight rather than fixed.
	hidden := slices.ContainsFunc(current.Results, func(result finding.Result) bool {
		return result.Objects == 0 && result.Count(finding.Error) > 0
	})
	for _, g := range previous.shown() {
		if !since.added[g.fingerprint] && (g.Object == nil || !hidden) {
			since.fixed = append(since.fixed, g)
		}
		delete(since.added, g.fingerprint)
	}
	return since
}
