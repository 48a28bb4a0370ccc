package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

func missingNamespace() rule {
	return rule{
		name:    "missing-namespace",
		summary: "An object goes into a namespace that does not exist, or is being deleted.",
		meaning: `Helm creates no namespace unless --create-namespace is set, and then only that of the release.
The finding is given once a namespace; its other objects are checked as if it existed.`,
		fix: `Create the namespace first, add it to the chart, or pass --create-namespace.`,

		eachEntry: refusals(explainMissingNamespace, refusal.MissingNamespace),
	}
}

func explainMissingNamespace(e *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	if draft.Want = finding.WantsSetting; strings.Contains(fault.Message, "being deleted") {
		draft.Object, draft.At, draft.Message = nil, nil, fault.Message+"; the fault is not in the chart"
		return draft.hint("wait until it is gone, and create it anew: kubectl describe namespace %s", fault.Subject)
	}
	if entry.Phase == render.PhaseRecord {
		draft.Object, draft.Message = nil, fmt.Sprintf("the release's namespace %q does not exist", fault.Subject)
	}
	if fault.Subject == e.Options.Namespace && !e.Output.Upgrade {
		return draft.remedy(e.Terms.CreateNamespace,
			"pass --create-namespace, or: kubectl create namespace %s", fault.Subject)
	}
	draft.Path = fieldpath.Keys("metadata", "namespace")
	draft.Field = draft.Path.String()
	if entry.Phase == render.PhasePreHook && slices.ContainsFunc(e.own, func(other *evidence.Entry) bool {
		return other.Phase == render.PhaseManifest && subjectOf(other) == "Namespace "+fault.Subject
	}) {
		draft.Want = 0
		return draft.hint("hooks run before the chart's Namespace is made: make this one a post-install hook")
	}
	return draft.remedy(e.Terms.CreateNamespace, "kubectl create namespace %s", fault.Subject)
}
