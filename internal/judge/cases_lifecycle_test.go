package judge_test

import (
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
)

func doing(action plan.Action) set {
	return func(e *evidence.Evidence) { e.Action = action }
}

// after is a case of an action that follows the deploy.
func after(action plan.Action, name string, facts ...fact) ruleCase {
	return ruleCase{name: name, made: rules.Afterwards(action, judge.Findings(given(append(facts, doing(action))...)))}
}

func withForeign(names ...string) set {
	return func(e *evidence.Evidence) { e.Journal[0].Instances, e.Journal[0].Foreign = 3, names }
}

var lifecycleCases = []ruleCase{
	after(plan.Test, "a sound test", write(job).in(postHook)),
	after(plan.Test, "a refused test", write(job).in(postHook).refused(refusal.Invalid, "spec", "is wrong")).
		finds("warning test-fails Job demo/setup spec", "helm test would fail", "is wrong"),
	after(plan.Rollback, "a one-way upgrade", write(web).refused(refusal.Immutable, "spec.selector", "is immutable")).
		finds("warning rollback-fails Deployment demo/web spec.selector", "one-way"),
	after(plan.Uninstall, "a refused delete hook", write(job).in(preHook).refused(refusal.Invalid, "spec", "is wrong")).
		finds("warning uninstall-fails Job demo/setup spec", "helm uninstall would fail"),
	after(plan.Uninstall, "a CRD with only its own objects", remove(widgets), withForeign()),
	after(plan.Uninstall, "a CRD with others' objects", remove(widgets), withForeign("billing/invoices")).
		finds("warning destructive-delete"+ofWidgets, "the uninstall deletes it", "billing/invoices"),
}
