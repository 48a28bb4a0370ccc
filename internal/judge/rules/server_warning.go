package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
)

func serverWarning() rule {
	return rule{eachStep: checkServerWarnings, Rule: finding.Rule{
		Name:    "server-warning",
		Summary: "The server accepts an object, with a warning.",
		Meaning: `Nothing is dropped. Helm would print the same warning.`,
		Fix:     `Follow the warning, if it matters to you.`,
	}}
}

func checkServerWarnings(d *deploy, step *gate.Step) (drafts []Draft) {
	podsRefused := slices.ContainsFunc(d.Pods, func(pod *gate.PodRefusal) bool { return pod.Step == step })
	for _, warning := range step.Remarks {
		if step.Kept || isDeprecation(step, warning) || podsRefused && strings.HasPrefix(warning, "would violate PodSecurity") {
			continue
		}
		var path fieldpath.Path
		if field, _, found := strings.Cut(warning, ": "); found && strings.Contains(field, ".") && !strings.Contains(field, " ") {
			path = fieldpath.Resolve(step.Stated.Object, field)
		}
		drafts = append(drafts, about(finding.Note, step.Object, path, "%s", warning))
	}
	return drafts
}
