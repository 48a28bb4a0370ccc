package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func podRefused() rule {
	return rule{check: checkPods, Rule: finding.Rule{
		Name:    "pod-refused",
		Summary: "A workload is accepted, but its Pods would be refused.",
		Meaning: `Pod Security, quotas, LimitRanges, policies and missing ServiceAccounts or classes act on Pods, which
a controller creates after Helm is done. This is an error where Helm waits for them and would time
out: for a hook, or with --wait. It stays a warning if a mutating webhook might have mended the Pod.`,
		Fix: `Change the Pod template to fit, or change the namespace label, quota or policy.`,
	}}
}

func checkPods(d *deploy) (drafts []Draft) {
	for _, pod := range d.Pods {
		for _, fault := range pod.Faults {
			if fault.Kind != refusal.MissingReference || !d.isEcho(pod.Step, fault) {
				drafts = append(drafts, d.explainDeletedHook(fault, explainPod(pod, fault)))
			}
		}
	}
	return drafts
}

func (d *deploy) explainDeletedHook(fault refusal.Fault, draft Draft) Draft {
	if fault.Kind == refusal.MissingReference && slices.ContainsFunc(d.Steps, func(step *gate.Step) bool {
		return step.Verb == render.VerbDelete && step.Phase.IsHook() && step.Before != nil && step.Stated.GetKind()+" "+step.Stated.GetName() == fault.Subject
	}) {
		draft.Hint = fault.Subject + " is a hook, and its helm.sh/hook-delete-policy has removed it by then"
	}
	return draft
}

func explainPod(pod *gate.PodRefusal, fault refusal.Fault) Draft {
	severity, outcome := finding.Warning, ""
	if pod.Awaited {
		severity, outcome = finding.Error, ", so Helm would wait and time out"
	}
	if pod.Object.GetKind() != "Pod" {
		draft := about(severity, pod.Step.Object, fieldpath.Keys("spec", "volumeClaimTemplates"), "its claims would be refused%s: %s", outcome, fault.Message)
		return explainAdmission(nil, pod.Object.GetNamespace(), fault, pod.Err, draft.detail(pod.Err))
	}
	path := pod.Workload.SpecPath
	if len(fault.Path) > 0 {
		// What the template does not state, the controller makes of the workload's name.
		path = slices.Concat(path[:len(path)-1], fault.Path)
		if _, stated := path.Get(pod.Step.Stated.Object); !stated && (fault.Path[0].Key == "metadata" || strings.Contains(fault.Message, "hostname")) {
			path = fieldpath.Keys("metadata", "name")
		}
	}
	draft := about(severity, pod.Step.Object, path, "its Pods would be refused%s: %s", outcome, fault.Message).detail(pod.Err)
	if slices.Equal(path, fieldpath.Keys("metadata", "name")) {
		draft = draft.hint("the controller adds to the name to make this; shorten the name")
	}
	return mendable(explainAdmission(pod.Workload, pod.Object.GetNamespace(), fault, pod.Err, draft), pod.Menders)
}
