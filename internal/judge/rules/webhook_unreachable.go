package rules

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func webhookUnreachable() rule {
	return rule{
		name:    "webhook-unreachable",
		summary: "The chart's own webhook must refuse one of the chart's objects.",
		meaning: `The webhook has failurePolicy Fail, matches an object that Helm writes after it, and cannot answer:
its Service does not exist, or its Pods were made a moment ago and nothing has waited for them.`,
		fix: `Add the Service. Or make the object a post-install hook and install with --wait, exempt it with an
objectSelector, or use failurePolicy Ignore.`,

		check: checkUnreachableWebhooks,
	}
}

func checkUnreachableWebhooks(e *inquiry) (drafts []Draft) {
	for _, seen := range sightings(e) {
		if seen.doom != nil {
			drafts = append(drafts, *seen.doom)
		}
	}
	return drafts
}

// doomOf says why the chart's own webhook could not answer a request, or returns nil if it may.
func doomOf(e *inquiry, entry *evidence.Entry, call evidence.WebhookCall) *Draft {
	backend := call.Backend
	isRefusedBackend := func(other *evidence.Entry) bool {
		return other.Outcome == evidence.Refused && subjectOf(other) == "Service "+backend.Name &&
			other.Stated.GetNamespace() == backend.Namespace
	}
	switch {
	case backend == nil, entry.Phase == render.PhaseStored && e.Helm == 3: // Helm 3 ignores a failed deletion.
	case !backend.Exists && e.earlier(entry, isRefusedBackend) == nil:
		service := fieldpath.Keys("webhooks").Item(call.Index).Child("clientConfig").Child("service").Child("name")
		return new(about(finding.Error, call.Writer, service,
			"webhook %s would refuse %s, because its Service %s does not exist",
			call.Name, entry.ID(), backend.NamespacedName).
			hint("add the Service to the chart, or correct its name"))
	case hasOnlyNewPods(e, entry, backend):
		return new(about(finding.Error, entry.Object, nil,
			"the chart's own webhook %s would refuse it, because its Pods cannot be up yet", call.Name).
			hint("make the object a post-install hook and install with --wait, exempt it with an objectSelector, " +
				"or use failurePolicy: Ignore"))
	}
	return nil
}

// hasOnlyNewPods is true if this deploy has made all of a Service's Pods, and nothing has waited since.
func hasOnlyNewPods(e *inquiry, entry *evidence.Entry, backend *evidence.Backend) (backed bool) {
	for _, other := range e.before(entry) {
		runs, _ := workload.Of(other.Stored)
		if runs == nil || len(backend.Selector) == 0 || runs.Pod.Namespace != backend.Namespace ||
			!labels.SelectorFromSet(backend.Selector).Matches(labels.Set(runs.Pod.Labels)) {
			continue
		}
		if other.Before != nil || other.Waits < entry.Waits {
			return false
		}
		backed = true
	}
	return backed
}
