package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func policyDenied() rule {
	return rule{
		name:    "policy-denied",
		summary: "Admission refuses an object that Helm writes.",
		meaning: `An admission policy, a webhook, a policy of Kyverno or Gatekeeper, a ResourceQuota, a LimitRange or
Pod Security denies the object, or a Pod names a ServiceAccount or class that does not exist.`,
		fix: `Change the object to fit, or have the policy or quota changed.`,

		eachEntry: refusals(explainDenied, refusal.Policy, refusal.PodSecurity, refusal.Quota, refusal.LimitRange,
			refusal.MissingReference),
	}
}

func explainDenied(e *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	draft = e.byPolicy(entry, fault, draft)
	if runs, _ := workload.Of(entry.Stated); runs != nil && runs.Controller == "" {
		return mendable(explainAdmission(runs, entry, fault, draft), fault, entry)
	} else if entry.Phase == render.PhaseRecord && fault.Kind == refusal.Policy {
		return draft.hint("this is Helm's record of the release: exempt those, or give it labels with --labels")
	} else if menders := mendersOf(entry); len(menders) > 0 && fault.Kind == refusal.Policy {
		draft = draft.hint("%s was not asked, and would see the object first", some(menders, 2))
	}
	return explainAdmission(nil, entry, fault, draft)
}

// byPolicy says which policy a denial is of, and where that is stated.
func (e *inquiry) byPolicy(entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	if fault.Kind == refusal.Policy {
		draft.By, draft.PolicyFile = fault.Subject, e.policyFile(fault.Group, fault.Subject, entry)
	}
	return draft
}

func (e *inquiry) policyFile(group, name string, judged *evidence.Entry) string {
	for _, stated := range e.Cluster.PolicyFiles {
		if stated.Group == group && stated.Name == name &&
			(stated.Namespace == "" || stated.Namespace == judged.Stated.GetNamespace()) {
			return stated.File
		}
	}
	return ""
}

// explainAdmission points at what admission objects to; runs is nil unless it is about a Pod.
func explainAdmission(runs *workload.Workload, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	namespace := entry.Stated.GetNamespace()
	point := func(path fieldpath.Path) {
		if runs != nil {
			draft.Path = slices.Concat(runs.SpecPath, path)
			draft.Field = draft.Path.String()
		}
	}
	switch fault.Kind {
	case refusal.PodSecurity:
		if runs == nil {
			break
		}
		offending, level := workload.PodSecurity(runs.Pod, entry.Refusal)
		if len(offending) > 0 {
			point(offending[0])
		}
		return draft.hint("change these fields, or admit them: "+
			"kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=%s", namespace, level)
	case refusal.MissingReference:
		kind, _, _ := strings.Cut(fault.Subject, " ")
		point(fieldpath.Keys(strings.ToLower(kind[:min(1, len(kind))]) + kind[min(1, len(kind)):] + "Name"))
		if draft.Want = finding.WantsSetting; kind == "ServiceAccount" {
			draft.Want = finding.WantsObject
		}
		if draft.At != nil && draft.At.Phase == render.PhasePreHook {
			return draft.hint("hooks run before the chart's other objects are made: "+
				"make %s a hook with a lower helm.sh/hook-weight, or create it first", fault.Subject)
		}
		if strings.Contains(hookOf(entry.Object), "post-delete") {
			return draft.hint("a post-delete hook runs when the chart's other objects are gone: "+
				"make %s such a hook too, with a lower helm.sh/hook-weight", fault.Subject)
		}
		return draft.hint("add %s to the chart, or create it first", fault.Subject)
	case refusal.Quota:
		if runs != nil && !overCount.MatchString(fault.Message) {
			point(workload.Resources(runs.Pod, fault.Message))
		}
		return draft.hint("kubectl describe resourcequota %s -n %s shows what it asks and what is left", fault.Subject,
			namespace)
	case refusal.LimitRange:
		if runs != nil {
			point(workload.Resources(runs.Pod, fault.Message))
		}
		return draft.hint("kubectl describe limitrange -n %s shows the bounds", namespace)
	}
	return draft
}

// overCount matches a quota's refusal of one more object, whatever that holds.
var overCount = regexp.MustCompile(`requested: (?:\S*,)?(?:pods|persistentvolumeclaims|count/[^=]+)=`)

// mendable lowers an error on an object that a mutation which was left out could have mended.
func mendable(draft Draft, fault refusal.Fault, seen ...*evidence.Entry) Draft {
	if !isMendable(fault, seen...) {
		return draft
	}
	return draft.excuse(finding.Warning).hint("%s was not asked, and might have mended it", some(mendersOf(seen...), 2))
}

// isMendable is false of a Pod's account and classes, which the server looks up before it calls any webhook.
func isMendable(fault refusal.Fault, seen ...*evidence.Entry) bool {
	return len(mendersOf(seen...)) > 0 && fault.Kind != refusal.MissingReference &&
		fault.Kind != refusal.Unreachable && !overCount.MatchString(fault.Message)
}

// mendersOf names the mutations that the objects would have met first, and did not.
func mendersOf(entries ...*evidence.Entry) (names []string) {
	for _, entry := range entries {
		for _, call := range entry.Calls {
			if call.Mutating && call.Unasked != nil {
				names = append(names, "mutating webhook "+call.Name)
			}
			for _, rule := range call.Unchecked {
				if call.Mutating && rule.Mutates {
					names = append(names, rule.String())
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
