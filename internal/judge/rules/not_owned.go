package rules

import (
	"cmp"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

func notOwned() rule {
	return rule{
		name:    "not-owned",
		summary: "An object exists and belongs to another release, or to none.",
		meaning: `Helm takes an existing object into a release only if it has the label and the two annotations of
that release. CRDs that were installed from crds/ have none. Argo CD takes an object from another
Application, or applies the last of two, so there this is a warning.`,
		fix: `Give the object another name, or adopt it with --take-ownership or the commands in the hint.
Adopting takes it from its owner.`,

		eachEntry: checkNotOwned,
	}
}

func checkNotOwned(e *inquiry, entry *evidence.Entry) []Draft {
	if entry.Verb == render.VerbAdopt && entry.Outcome == evidence.Tolerated {
		return []Draft{about(finding.Warning, entry.Object, atName(), "%s", entry.Refusal).
			hint("keep one of the two, or they overwrite each other")}
	} else if !entry.HasFault(refusal.NotOwned) {
		return nil
	}
	name := atName()
	if owner := entry.Faults[0].Subject; owner != "" {
		return []Draft{refused(entry, name, "it exists and belongs to %s", owner).
			hint("put the release's name or namespace in the object's name, or %s",
				cmp.Or(e.Terms.TakeOwnership, "take it over with helm upgrade --take-ownership"))}
	}
	draft := refused(entry, name, "it exists and no Helm release owns it")
	if entry.Stated.GetKind() == "Namespace" {
		draft.Want = finding.WantsSetting
	}
	return []Draft{draft.
		remedy(e.Terms.TakeOwnership, "adopt it with helm upgrade --take-ownership, or:\n"+
			"kubectl label --overwrite %[1]s app.kubernetes.io/managed-by=Helm\n"+
			"kubectl annotate --overwrite %[1]s meta.helm.sh/release-name=%[2]s meta.helm.sh/release-namespace=%[3]s",
			kubectlName(entry.Stated), e.Options.Release, e.Options.Namespace)}
}
