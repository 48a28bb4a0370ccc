package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// summary is the verdict on a whole report. It holds no text from a chart.
type summary struct {
	style style
	// word is "PASS", "FAIL", "UNCHECKED" or, with no results, "NOTHING TO CHECK".
	word   string
	reason string
}

func (d digest) summary() summary {
	if len(d.results) == 0 && d.OfReleases {
		return summary{style: yellow, word: "NOTHING TO CHECK", reason: "no release has changed"}
	} else if len(d.results) == 0 {
		return summary{style: yellow, word: "NOTHING TO CHECK", reason: "no chart was selected"}
	}
	verdicts := map[finding.Verdict]int{}
	ignored := 0
	for _, result := range d.results {
		verdicts[verdictOf(result)]++
		ignored += result.Ignored
	}
	verdict := finding.Pass
	// As for the exit status, what was not checked comes first: the list of faults is then incomplete.
	switch {
	case len(d.unchecked) > 0:
		verdict = finding.Unchecked
	case verdicts[finding.Fail] > 0:
		verdict = finding.Fail
	}

	errors, warnings := len(withSeverity(d.groups, finding.Error)), len(withSeverity(d.groups, finding.Warning))
	reason := counted(errors, "error") + ", " + counted(warnings, "warning")
	if verdict == finding.Fail && errors == 0 && warnings > 0 {
		reason += " (--strict)"
	}
	if ignored > 0 {
		reason += fmt.Sprintf(", %d ignored", ignored)
	}
	switch {
	case len(d.unchecked) == len(d.results):
		reason = "chartcheck could not do its job, so there is no verdict"
	case len(d.results) > 1 || verdicts[finding.Skipped] > 0:
		reason += fmt.Sprintf("; of %s, %d passed and %d failed",
			counted(len(d.results), "check"), verdicts[finding.Pass], verdicts[finding.Fail])
		if count := verdicts[finding.Skipped]; count > 0 {
			reason += fmt.Sprintf("; %d skipped", count)
		}
		if count := len(d.unchecked); count > 0 {
			reason += fmt.Sprintf("; %d could not be done", count)
		}
	case d.results[0].Objects > 0:
		reason += "; " + counted(d.results[0].Objects, "object") + " checked"
	}
	return summary{style: verdictStyles[verdict], word: strings.ToUpper(string(verdict)), reason: reason}
}

// hiddenNotes counts, by rule, the notes that the report does not show. It is empty when there are none.
func (d digest) hiddenNotes() string {
	notes := lists.Filter(d.groups, d.isFolded)
	if len(notes) == 0 {
		return ""
	}
	byRule := map[string]int{}
	for _, note := range notes {
		byRule[note.Rule]++
	}
	var counts []string
	for _, rule := range slices.Sorted(maps.Keys(byRule)) {
		counts = append(counts, fmt.Sprintf("%d %s", byRule[rule], rule))
	}
	return counted(len(notes), "note") + bracketed(strings.Join(counts, ", ")) + "; use --verbose to read more"
}

// afterwards says which of --rollback and --uninstall were rehearsed, and for how many results.
func (d digest) afterwards() string {
	var parts []string
	for _, action := range []string{"rollback", "uninstall"} {
		done := lists.Filter(d.results, func(r *finding.Result) bool { return slices.Contains(r.Afterwards, action) })
		if len(done) == len(d.results) && len(done) > 0 {
			parts = append(parts, "helm "+action)
		} else if len(done) > 0 {
			parts = append(parts, fmt.Sprintf("helm %s (in %d of %d checks)", action, len(done), len(d.results)))
		}
	}
	return prefixed("also rehearsed: ", strings.Join(parts, ", "))
}

// explored sums up --explore.
func (d digest) explored() string {
	var sum finding.Exploration
	checks := 0
	for _, result := range d.results {
		if e := result.Explored; e != nil {
			checks++
			sum = finding.Exploration{
				Switches: sum.Switches + e.Switches, Tried: sum.Tried + e.Tried, Refused: sum.Refused + e.Refused,
				NeedingValue: sum.NeedingValue + e.NeedingValue, WithoutEffect: sum.WithoutEffect + e.WithoutEffect,
				PassedOn: sum.PassedOn + e.PassedOn, Skipped: sum.Skipped + e.Skipped,
				Unreached: sum.Unreached + e.Unreached,
				Variants:  sum.Variants + e.Variants, Budget: sum.Budget + e.Budget,
			}
		}
	}
	if checks == 0 {
		return ""
	}
	text := fmt.Sprintf("switches: %d tried, %d refused by the chart, %d needing a value, %d without effect",
		sum.Tried, sum.Refused, sum.NeedingValue, sum.WithoutEffect)
	if sum.PassedOn > 0 {
		text += fmt.Sprintf(", %d only passed on", sum.PassedOn)
	}
	if sum.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", sum.Skipped)
	}
	if sum.Unreached > 0 {
		text += fmt.Sprintf(", %d not reached", sum.Unreached)
	}
	if text += fmt.Sprintf("; %d of at most %d variants", sum.Variants, sum.Budget); checks > 1 {
		text += ", in " + counted(checks, "check")
	}
	return text
}

// helmDifference says how the majors of a scenario disagree. It is empty when they agree, or one was not checked.
func helmDifference(s scenario) string {
	var parts []string
	differ := false
	for _, result := range s {
		if verdict := verdictOf(result); verdict == finding.Unchecked || verdict == finding.Skipped {
			return ""
		}
		part := "Helm " + major(result.Helm) + " passes"
		if result.Verdict == finding.Fail {
			part = "Helm " + major(result.Helm) + " fails"
		}
		own := ownFindings(result)
		if own != "" {
			part += ", and alone has " + own
		}
		differ = differ || own != "" || result.Verdict != s[0].Verdict
		parts = append(parts, part)
	}
	if !differ || len(s) < 2 {
		return ""
	}
	return strings.Join(parts, "; ")
}

// ownFindings counts the errors and warnings that only this result's major has.
func ownFindings(result *finding.Result) string {
	own := map[finding.Severity]int{}
	for _, f := range result.Findings {
		if f.OnlyHelm != "" {
			own[f.Severity]++
		}
	}
	var counts []string
	for _, severity := range []finding.Severity{finding.Error, finding.Warning} {
		if own[severity] > 0 {
			counts = append(counts, counted(own[severity], string(severity)))
		}
	}
	return strings.Join(counts, " and ")
}
