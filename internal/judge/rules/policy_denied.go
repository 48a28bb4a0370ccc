package rules

import (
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
		meaning: `An admission policy, a ResourceQuota, a LimitRange or Pod Security denies the object, or a Pod
names a ServiceAccount or class that does not exist.`,
		fix: `Change the object to fit, or have the policy or quota changed.`,

		eachEntry: refusals(explainDenied, refusal.Policy, refusal.PodSecurity, refusal.Quota, refusal.LimitRange,
			refusal.MissingReference),
	}
}

func explainDenied(_ *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	if runs, _ := workload.Of(entry.Stated); runs != nil && runs.Controller == "" {
		return mendable(explainAdmission(runs, entry, fault, draft), entry, fault)
	}
	return explainAdmission(nil, entry, fault, draft)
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
		if draft.At != nil && draft.At.Phase == render.PhasePreHook {
			return draft.hint("hooks run before the chart's other objects are made: "+
				"make %s a hook with a lower helm.sh/hook-weight, or create it first", fault.Subject)
		}
		return draft.hint("add %s to the chart, or create it first", fault.Subject)
	case refusal.Quota:
		point(fieldpath.Keys("containers").Item(0).Child("resources"))
		return draft.hint("kubectl describe resourcequota %s -n %s shows what it asks and what is left", fault.Subject,
			namespace)
	case refusal.LimitRange:
		point(fieldpath.Keys("containers").Item(0).Child("resources"))
		return draft.hint("kubectl describe limitrange -n %s shows the bounds", namespace)
	}
	return draft
}

// mendable lowers an error on a Pod that a mutating webhook would have seen first. The server
// looks up a Pod's account and classes before it calls any webhook.
func mendable(draft Draft, entry *evidence.Entry, fault refusal.Fault) Draft {
	menders := mendersOf(entry)
	if len(menders) == 0 || fault.Kind == refusal.MissingReference {
		return draft
	}
	return draft.excuse(finding.Warning).
		hint("mutating webhook %s was not called, and might have mended the Pod", some(menders, 2))
}

// mendersOf names the mutating webhooks that would have seen an object first.
func mendersOf(entry *evidence.Entry) (names []string) {
	for _, call := range entry.Calls {
		if call.Mutating {
			names = append(names, call.Name)
		}
	}
	return names
}
