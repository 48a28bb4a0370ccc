// Package judge turns evidence into a verdict. It sees real names: redaction comes after it.
package judge

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// Findings applies the rules and fails closed. Every refused request ends as an error, as the echo
// of one, or with a finding that says why the real cluster might have let it pass.
func Findings(e *evidence.Evidence) []rules.Draft {
	drafts := rules.Check(e)
	gravest, excused := map[*evidence.Entry]finding.Severity{}, map[*evidence.Entry]bool{}
	for _, draft := range drafts {
		if draft.Severity.AtLeast(gravest[draft.Explains]) {
			gravest[draft.Explains] = draft.Severity
		}
		excused[draft.Explains] = excused[draft.Explains] || draft.Excuses
	}
	for _, entry := range e.Journal {
		if entry.Outcome == evidence.Refused && gravest[entry] != finding.Error && !excused[entry] {
			drafts, gravest[entry] = append(drafts, rules.Unexplained(entry)), finding.Error
		}
	}
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(drafts, func(draft rules.Draft) bool {
		// A cause is earlier than its echo, so a chain of echoes ends at a finding that stays.
		if draft.Echoes != nil && gravest[draft.Echoes].AtLeast(draft.Severity) {
			return true
		}
		// A hook is refused alike for each of its events, and a CRD may be shipped twice.
		key := [2]string{draft.Rule, string(draft.Severity) + draft.Message}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// Decide gives a result its findings, the gravest first, and its verdict. It returns the drafts
// that the policy has left, in the same order.
func Decide(result *finding.Result, drafts []rules.Draft, policy plan.Policy) []rules.Draft {
	policy = policy.For(result.Namespace, result.Release)
	kept := lists.Filter(drafts, func(draft rules.Draft) bool { return !policy.Ignores(draft.Finding) })
	for i, draft := range kept {
		if !draft.KeepsSeverity {
			kept[i].Severity = cmp.Or(policy.Severity[draft.Rule], draft.Severity)
		}
		if kept[i].Severity == finding.Error && policy.MayBreak != "" && result.Action == "upgrade" {
			kept[i].Severity = finding.Warning
			kept[i].Hint = strings.TrimSpace(draft.Hint + "\nthis is an error, but " + policy.MayBreak)
		}
		// What Helm would refuse is never folded away.
		kept[i].Prominent = draft.Prominent || draft.Severity == finding.Error && kept[i].Severity == finding.Note
	}
	slices.SortStableFunc(kept, func(a, b rules.Draft) int { return b.Severity.Compare(a.Severity) })
	result.Ignored, result.Findings = len(drafts)-len(kept), make([]finding.Finding, len(kept))
	for i, draft := range kept {
		result.Findings[i] = draft.Finding
		result.Findings[i].Identity = identity(draft)
	}
	result.Judge(policy.Strict)
	return kept
}

// identity goes by the start of the message only for want of an object, as the two Helm majors word
// errors differently.
func identity(draft rules.Draft) string {
	text := fmt.Appendf(nil, "%s %s %q %#v", draft.Severity, draft.Rule, draft.Field, draft.Object)
	if text = append(text, draft.By...); draft.Object == nil && draft.HelmError == "" {
		lead, _, _ := strings.Cut(draft.Message, ": ")
		text = append(text, lead...)
	} else if entry := draft.Explains; entry != nil && entry.Verb == evidence.VerbWatch {
		// One wait can lack several rights.
		text = append(text, entry.Refusal...)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Merge adds what was decided of a later operation on the same release to its result.
func Merge(result *finding.Result, later finding.Result, policy plan.Policy) {
	result.Findings, result.Ignored = append(result.Findings, later.Findings...), result.Ignored+later.Ignored
	result.Afterwards, result.Error = append(result.Afterwards, later.Afterwards...), cmp.Or(result.Error, later.Error)
	slices.SortStableFunc(result.Findings, func(a, b finding.Finding) int { return b.Severity.Compare(a.Severity) })
	result.Judge(policy.Strict)
}
