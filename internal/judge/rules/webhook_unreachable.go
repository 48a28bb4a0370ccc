package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
)

func webhookUnreachable() rule {
	return rule{check: checkUnreachableWebhooks, Rule: finding.Rule{
		Name:    "webhook-unreachable",
		Summary: "The chart's own webhook must refuse one of the chart's objects.",
		Meaning: `The webhook has failurePolicy Fail, matches an object that Helm writes after it, and cannot answer:
its Service does not exist, or its Pods were made a moment ago and nothing has waited for them.`,
		Fix: `Add the Service. Or make the object a post-install hook and install with --wait, exempt it with an
objectSelector, or use failurePolicy Ignore.`,
	}}
}

func checkUnreachableWebhooks(d *deploy) (drafts []Draft) {
	for _, call := range d.Calls {
		switch call.Doom {
		case gate.NoService:
			service := fieldpath.Keys("webhooks").Item(call.Hook.Index).Child("clientConfig").Child("service").Child("name")
			drafts = append(drafts, about(finding.Error, call.Configuration.Object, service,
				"webhook %s would refuse %s, because its Service %s does not exist", call.Hook.Name, Identify(call.Doomed.Stated), call.Hook.Service).
				hint("add the Service to the chart, or correct its name"))
		case gate.PodsNotUp:
			drafts = append(drafts, about(finding.Error, call.Doomed.Object, nil,
				"the chart's own webhook %s would refuse it, because its Pods cannot be up yet", call.Hook.Name).
				hint("make the object a post-install hook and install with --wait, exempt it with an objectSelector, or use failurePolicy: Ignore"))
		}
	}
	return drafts
}
