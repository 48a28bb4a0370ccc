package rules

import (
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func endlessWait() rule {
	return rule{
		name:    "endless-wait",
		summary: "Helm would wait for something that is never going to happen.",
		meaning: `Helm waits for each hook, and with --wait for the release's workloads and claims. A Pod does not
start if it needs an object that the release makes only later, or has a broken-reference or a broken-container. A
hook's claim is not deleted while a Pod uses it. A claim whose class binds on first use stays pending until a Pod
does. A Job that is suspended, or has a parallelism of 0, never completes, and the --wait of Helm 4 waits for
every Job to start. That wait wants all Pods of a DaemonSet to be new too, which the OnDelete strategy leaves
undone. It is a warning if a mutating webhook sees the workload, as that of a job queue does.`,
		fix: `Have what is needed made first, by a hook of a lower weight, or do not wait. --wait=legacy takes a
suspended Job and an OnDelete DaemonSet as they are.`,

		check: func(e *inquiry) []Draft {
			return slices.Concat(checkEndlessWaits(e), checkHeldClaims(e), checkIdleClaims(e))
		},
	}
}

func checkEndlessWaits(e *inquiry) (drafts []Draft) {
	for _, entry := range e.Journal {
		if entry.Verb != evidence.VerbAwait || entry.Outcome != evidence.Refused {
			continue
		}
		path, why := fieldpath.Keys("spec", "updateStrategy", "type"), "nothing replaces its old Pods"
		if entry.Workload.Paused {
			path, why = fieldpath.Keys("spec", "suspend"), "it is suspended"
		} else if entry.Workload.Kind == "Job" {
			path, why = fieldpath.Keys("spec", "parallelism"), "it runs no Pods"
		}
		draft := about(finding.Error, entry.Object, path, "%s, so %s would wait and time out", why, e.Terms.Name()).
			hint("change this field, or do not have %s wait for it", e.Terms.Name())
		if draft.Explains = entry; len(mendersOf(entry)) > 0 {
			draft = draft.excuse(finding.Warning).
				hint("%s was not called, and might have let it run", some(mendersOf(entry), 2))
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

func (e *inquiry) isAwaited(write *evidence.Entry) bool {
	return slices.ContainsFunc(e.Journal, func(entry *evidence.Entry) bool {
		return entry.Did(evidence.VerbAwait) && entry.IsAbout(write)
	})
}

// endless makes an error of a finding on a Pod that is awaited, unless that may not be as the chart states it.
func (e *inquiry) endless(draft Draft, write *evidence.Entry) Draft {
	// No webhook is there to take a Pod's need for an object away.
	if draft.Lack == nil && e.MayBeMutated(write) {
		return draft.hint("a mutating webhook sees the Pods, and might mend them")
	}
	draft.Severity, draft.Rule = finding.Error, endlessWait().name
	return draft
}

func checkHeldClaims(e *inquiry) (drafts []Draft) {
	for _, held := range e.Needs.Held {
		entry := e.Journal[held.Entry]
		draft := about(finding.Error, entry.Object, fieldpath.Keys("metadata", "annotations", "helm.sh/hook"),
			"it is a hook, and cannot be deleted while %s uses it, so %s would wait and time out",
			held.Holder, e.Terms.Name()).hint("make the claim an ordinary object, or a hook of pre-install alone")
		draft.Explains = entry
		drafts = append(drafts, draft)
	}
	return drafts
}

func checkIdleClaims(e *inquiry) (drafts []Draft) {
	for _, idle := range e.Needs.Idle {
		entry, user := e.Journal[idle.Entry], "no Pod uses it by then"
		if idle.CronJob != "" {
			user = "only " + idle.CronJob + " uses it"
		}
		draft := about(finding.Error, entry.Object, atName(),
			"its class %s binds it on first use and %s, so %s would wait and time out", idle.Class, user,
			e.Terms.Name()).
			hint("use a class that binds at once, have a Pod mount the claim during the wait, or do not wait")
		if draft.Explains = entry; idle.MayRun {
			draft.Severity, draft.Message = finding.Warning, draft.Message+", unless that happens to run meanwhile"
		}
		drafts = append(drafts, draft)
	}
	return drafts
}
