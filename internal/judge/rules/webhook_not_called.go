package rules

import (
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func webhookNotCalled() rule {
	return rule{
		name:    "webhook-not-called",
		summary: "An admission webhook would see the chart's objects.",
		meaning: `chartcheck calls no webhook. This one matches by its rules, selectors and match conditions, so on the
real cluster it could refuse or change these objects.`,
		fix: `Nothing, unless you doubt it. Only the real cluster can say what the webhook answers.`,

		check: checkUncalledWebhooks,
	}
}

// sighting is one webhook, with all that it would have seen.
type sighting struct {
	evidence.WebhookCall
	objects []string
	// doom is the finding for the first request that it could not have answered.
	doom *Draft
}

func sightings(e *inquiry) (all []*sighting) {
	for _, entry := range e.Journal {
		for _, call := range entry.Calls {
			at := slices.IndexFunc(all, func(s *sighting) bool {
				return s.Name == call.Name && s.Configuration == call.Configuration && s.Mutating == call.Mutating
			})
			if at < 0 {
				at, all = len(all), append(all, &sighting{WebhookCall: call})
			}
			seen := all[at]
			if object := entry.ID().String(); !slices.Contains(seen.objects, object) {
				seen.objects = append(seen.objects, object)
			}
			if seen.doom == nil {
				seen.doom = doomOf(e, entry, call)
			}
		}
	}
	return all
}

func checkUncalledWebhooks(e *inquiry) (drafts []Draft) {
	for _, seen := range sightings(e) {
		if seen.doom != nil {
			continue
		}
		kind := "validating"
		if seen.Mutating {
			kind = "mutating"
		}
		draft := general(finding.Note, "%s webhook %s (in %s) was not called, and would see %s",
			kind, seen.Name, seen.Configuration, some(seen.objects, 3))
		draft.At, draft.Path = seen.Writer, fieldpath.Keys("webhooks").Item(seen.Index)
		drafts = append(drafts, draft)
	}
	return drafts
}
