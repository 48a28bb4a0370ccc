package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func renderFailed() rule {
	return rule{
		name:    "render-failed",
		summary: "Helm stops before it writes the chart's objects.",
		meaning: `A template fails or gives text that is not YAML, the values break values.schema.json, the
kubeVersion does not fit, or Helm refuses the release name or the flags. No object can be checked.`,
		fix: `Mend the line shown. --show-manifest prints what was rendered, where Helm got that far.`,

		check: checkRenderFailed,
	}
}

func checkRenderFailed(e *inquiry) []Draft {
	failure := e.Output.Error
	if failure == "" || isReleaseStateError(failure) {
		return nil
	}
	text := strings.Join(strings.Fields(failure), " ")
	draft := general(finding.Error, "%s", text).detail(failure)
	draft.HelmError = failure
	switch {
	case e.Output.Upgrade && e.Options.ReuseValues && strings.Contains(text, "nil pointer"):
		draft = draft.hint("--reuse-values also keeps the old chart's defaults, so new ones are missing; " +
			"use helm upgrade --reset-then-reuse-values")
	case strings.Contains(text, "requires kubeVersion") && strings.Contains(e.Cluster.GitVersion, "-"):
		draft = draft.hint("a version with a vendor's suffix matches only a range that has one too, " +
			"such as \">=1.25.0-0\"")
	case strings.Contains(text, "server-side apply and force replace together"):
		draft = draft.hint("add --server-side=false, or leave out --force-replace")
	case strings.Contains(text, "is forbidden"):
		draft.Rule = forbidden().name
	}
	return []Draft{draft}
}
