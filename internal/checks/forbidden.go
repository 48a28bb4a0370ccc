package checks

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/observe"
	"github.com/chartcheck/chartcheck/internal/refusal"
)

func forbidden() rule {
	return rule{eachStep: refusals(explainForbidden, refusal.Denied, refusal.Escalation), Rule: finding.Rule{
		Name:    "forbidden",
		Summary: "The deployer lacks a right that the chart needs.",
		Meaning: `The user may not write or read the object, or the chart grants rights that the user does not hold,
which RBAC forbids. The target has confirmed the denial.`,
		Fix: `Have the right granted, or take it out of the chart. If someone else deploys, pass --kube-as-user
or --rights admin.`,
	}}
}

func explainForbidden(_ *deploy, _ *observe.Step, fault refusal.Fault, draft Draft) Draft {
	if fault.Kind == refusal.Escalation {
		return draft.hint("nobody may grant more than they hold: get these rights or the escalate or bind verb, or take them out of the role")
	}
	return draft.hint("have this right granted; if someone else deploys, pass --kube-as-user or --rights admin")
}
