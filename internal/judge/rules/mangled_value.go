package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

func mangledValue() rule {
	return rule{
		name:    "mangled-value",
		summary: "A number or a missing value is rendered as something else.",
		meaning: `To Helm each number in a values file is a float, so 1000000 is printed as 1e+06, the tag 1.10 as
1.1, and 0123 as 83. printf and toString print a value that is not set as <nil>, and one of the wrong type as
%!d(float64=3). A number is reported only where rendering it as it was meant gives another text.`,
		fix: `Put a version or an ID in quotes. In the template, pass a whole number through int64, and give a
value that may be missing a default, or make it required.`,

		check: checkMangledValues,
	}
}

func checkMangledValues(e *inquiry) (drafts []Draft) {
	for _, mangled := range e.Values.Mangled {
		entry := e.Journal[mangled.Entry]
		isSecret := entry.Stated.GetKind() == "Secret" ||
			slices.ContainsFunc(mangled.Value, func(step fieldpath.Step) bool {
				return fields.HoldsCredential(strings.TrimSuffix(step.Key, "s")) || fields.HoldsCredential(step.Key)
			})
		draft := about(finding.Warning, entry.Object, mangled.Field, "%s gets ", mangled.Field)
		switch isMissing := strings.Contains(mangled.Rendered, "<nil>"); {
		case isMissing:
			// The rest of what printf says can quote its other values.
			draft.Message += "<nil> for a value that is not set"
			draft = draft.hint("set the value; in the template, give it a default or make it required")
		case mangled.Value == nil:
			verb, _, _ := strings.Cut(mangled.Rendered, "=")
			draft.Message += strings.TrimSuffix(verb, ")") + "…) from a printf whose format does not fit its values"
			draft = draft.hint("use %%v, or pass a whole number through int64")
		case isSecret:
			draft.Message += "the value " + mangled.Value.String() + " in another form, as it is read as a number"
		default:
			draft.Message += fmt.Sprintf("%s for the value %s, which is %s",
				mangled.Rendered, mangled.Value, mangled.Meant)
		}
		if draft.Explains = entry; mangled.NeedsQuotes || isSecret && mangled.Value != nil {
			draft.Setting, draft.OnKey = &evidence.Setting{Path: mangled.Value, Of: entry.Object}, isSecret
			draft = draft.hint("put the value in quotes")
		} else if mangled.Value != nil {
			draft = draft.hint("pass it through int64 in the template, or put the value in quotes")
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

func (e *inquiry) isMangled(entry *evidence.Entry, field fieldpath.Path) bool {
	return slices.ContainsFunc(e.Values.Mangled, func(mangled evidence.Mangled) bool {
		return e.Journal[mangled.Entry] == entry && slices.Equal(mangled.Field, field)
	})
}
