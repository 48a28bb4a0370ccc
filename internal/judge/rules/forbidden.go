package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func forbidden() rule {
	return rule{check: checkOtherRights, eachStep: refusals(explainForbidden, refusal.Denied, refusal.Escalation), Rule: finding.Rule{
		Name:    "forbidden",
		Summary: "The deployer lacks a right that the chart needs.",
		Meaning: `The user may not write, read or wait for the object, or the chart grants rights that the user does not
hold, which RBAC forbids. The target has confirmed the denial. Helm 3 ignores a deletion that is
refused, so that is a warning.`,
		Fix: `Have the right granted, or take it out of the chart. If someone else deploys, pass --kube-as-user
or --rights admin.`,
	}}
}

func explainForbidden(_ *deploy, _ *gate.Step, fault refusal.Fault, draft Draft) Draft {
	if fault.Kind == refusal.Escalation {
		return draft.hint("nobody may grant more than they hold: get these rights or the escalate or bind verb, or take them out of the role")
	}
	return draft.hint("have this right granted; if someone else deploys, pass --kube-as-user or --rights admin")
}

func checkOtherRights(d *deploy) (drafts []Draft) {
	for _, denied := range d.Unwatchable {
		drafts = append(drafts, about(finding.Error, denied.Step.Object, nil, "Helm would fail to wait for it, as user %q cannot list %s",
			d.Mirror.User().Username, denied.Resource).hint("have list and watch granted on %s", denied.Resource))
	}
	for _, step := range d.Steps {
		if step.Ignored != nil && step.Phase == render.PhaseRecord {
			drafts = append(drafts, about(finding.Warning, step.Object, nil, "the release stays pending-install and blocks every upgrade, as Helm cannot update its record").
				detail(step.Ignored).hint("have update granted on %s", step.Resource.Resource))
		} else if step.Ignored != nil {
			drafts = append(drafts, about(finding.Warning, step.Object, nil, "it is left behind, as Helm cannot delete it: %s", firstLine(step.Ignored.Error())).
				detail(step.Ignored).hint("have it deleted afterwards: kubectl delete %s", kubectlName(step.Stated)))
		}
	}
	return drafts
}
