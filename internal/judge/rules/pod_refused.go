package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

func podRefused() rule {
	return rule{
		name:    "pod-refused",
		summary: "A workload is accepted, but its Pods would be refused.",
		meaning: `Pod Security, quotas, LimitRanges, policies and missing ServiceAccounts or classes act on Pods, which
a controller creates after Helm is done. This is an error where Helm waits for them and would time
out: for a hook, or with --wait. It stays a warning if a mutating webhook might have mended the Pod.`,
		fix: `Change the Pod template to fit, or change the namespace label, quota or policy.`,

		check: checkPods,
	}
}

func checkPods(e *inquiry) (drafts []Draft) {
	for _, entry := range refusedPods(e) {
		for _, fault := range entry.Faults {
			draft := explainPod(entry, fault)
			if draft.Explains = entry; fault.Kind == refusal.MissingReference {
				draft.Echoes = e.causeOf(entry, fault)
				if e.earlier(entry, func(other *evidence.Entry) bool {
					return other.Verb == render.VerbDelete && other.Phase.IsHook() && other.Before != nil &&
						subjectOf(other) == fault.Subject
				}) != nil {
					draft.Hint = fault.Subject + " is a hook, and its helm.sh/hook-delete-policy has removed it by then"
				}
			}
			drafts = append(drafts, draft)
		}
	}
	return drafts
}

func refusedPods(e *inquiry) []*evidence.Entry {
	return lists.Filter(e.Journal, func(entry *evidence.Entry) bool {
		return entry.Verb == evidence.VerbSubmit && entry.Refusal != "" && entry.Outcome != evidence.Postponed
	})
}

func explainPod(entry *evidence.Entry, fault refusal.Fault) Draft {
	severity, outcome := finding.Warning, ""
	if entry.Outcome == evidence.Refused {
		severity, outcome = finding.Error, ", so Helm would wait and time out"
	}
	if entry.Sent.GetKind() != "Pod" {
		draft := about(severity, entry.Object, fieldpath.Keys("spec", "volumeClaimTemplates"),
			"its claims would be refused%s: %s", outcome, fault.Message)
		return explainAdmission(nil, entry, fault, draft.detail(entry.Refusal))
	}
	path, name := entry.Workload.SpecPath, atName()
	if len(fault.Path) > 0 {
		// What the template does not state, the controller makes of the workload's name.
		path = slices.Concat(path[:len(path)-1], fault.Path)
		_, stated := path.Get(entry.Stated.Object)
		if !stated && (fault.Path[0].Key == "metadata" || strings.Contains(fault.Message, "hostname")) {
			path = name
		}
	}
	draft := about(severity, entry.Object, path, "its Pods would be refused%s: %s", outcome, fault.Message)
	if slices.Equal(path, name) {
		draft = draft.hint("the controller adds to the name to make this; shorten the name")
	}
	return mendable(explainAdmission(entry.Workload, entry, fault, draft.detail(entry.Refusal)), entry, fault)
}
