package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func webhookNotCalled() rule {
	return rule{check: checkUncalledWebhooks, Rule: finding.Rule{
		Name:    "webhook-not-called",
		Summary: "An admission webhook would see the chart's objects.",
		Meaning: `chartcheck calls no webhook. This one matches by its rules, selectors and match conditions, so on the
real cluster it could refuse or change these objects.`,
		Fix: `Nothing, unless you doubt it. Only the real cluster can say what the webhook answers.`,
	}}
}

func checkUncalledWebhooks(d *deploy) (drafts []Draft) {
	for _, call := range d.Calls {
		if call.Doom != 0 {
			continue
		}
		var seen []string
		for _, step := range call.Steps {
			seen = append(seen, Identify(step.Stated).String())
		}
		kind := "validating"
		if call.Hook.Mutating {
			kind = "mutating"
		}
		draft := general(finding.Note, "%s webhook %s (in %s) was not called, and would see %s", kind, call.Hook.Name, call.Hook.Configuration, some(seen, 3))
		if call.Configuration != nil {
			draft.At, draft.Path = call.Configuration.Object, fieldpath.Keys("webhooks").Item(call.Hook.Index)
		}
		drafts = append(drafts, draft)
	}
	return drafts
}
