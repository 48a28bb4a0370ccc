package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func serverWarning() rule {
	return rule{
		name:    "server-warning",
		summary: "The server accepts an object, with a warning.",
		meaning: `Nothing is dropped. Helm would print the same warning.`,
		fix:     `Follow the warning, if it matters to you.`,

		eachEntry: checkServerWarnings,
	}
}

func checkServerWarnings(e *inquiry, entry *evidence.Entry) (drafts []Draft) {
	isItsPod := func(pod *evidence.Entry) bool { return pod.ID() == entry.ID() && pod.Sent.GetKind() == "Pod" }
	for _, warning := range entry.Warnings {
		if entry.Outcome == evidence.Kept || isDeprecation(entry, warning) ||
			strings.HasPrefix(warning, "would violate PodSecurity") && slices.ContainsFunc(refusedPods(e), isItsPod) {
			continue
		}
		var path fieldpath.Path
		field, _, found := strings.Cut(warning, ": ")
		if found && strings.Contains(field, ".") && !strings.Contains(field, " ") {
			path = fieldpath.Resolve(entry.Stated.Object, field)
		}
		drafts = append(drafts, about(finding.Note, entry.Object, path, "%s", warning))
	}
	return drafts
}
