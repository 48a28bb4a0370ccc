package judge_test

import (
	"slices"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func TestEveryRefusalIsAnErrorOrExcused(t *testing.T) {
	phases := []render.Phase{crds, render.PhaseNamespace, ownRecord, preHook, render.PhaseManifest, postHook, stored}
	var requests []request
	for _, text := range []string{web, pod, widgets} {
		requests = append(requests, do(render.VerbBuild, text), do(render.VerbAdopt, text), write(text),
			write(text).over(text).seenBy(mender), remove(text), do(evidence.VerbWatch, text))
	}
	requests = append(requests, submit(web), submit(web).seenBy(mender))
	for kind := refusal.Invalid; kind <= refusal.Other; kind++ {
		if kind == refusal.ServerFault {
			continue // the gate ends the run instead
		}
		for _, phase := range phases {
			for _, r := range requests {
				e := given(r.in(phase).refused(kind, "", "no"))
				if !slices.ContainsFunc(judge.Findings(e), func(draft rules.Draft) bool {
					return draft.Severity == finding.Error || draft.Excuses && draft.Explains == e.Journal[0]
				}) {
					t.Errorf("fault %d passes: %s of a %s in %s", kind, r.Verb, r.Stated.GetKind(), phase)
				}
			}
		}
	}
}

func TestEchoes(t *testing.T) {
	const (
		badAccount  = "error invalid-object ServiceAccount demo/runner"
		goneAccount = "warning destructive-delete ServiceAccount demo/runner"
		deniedPod   = "error policy-denied Pod demo/once spec.serviceAccountName"
		inOps       = "Job setup {metadata: {namespace: ops}}"
		noOps       = "error missing-namespace Job ops/setup metadata.namespace"
	)
	invalid := func(text string) request { return write(text).refused(refusal.Invalid, "", "bad") }
	needsAccount := write(pod).refusedFor(refusal.MissingReference, "ServiceAccount runner")
	needsOps := write(inOps).refusedFor(refusal.MissingNamespace, "ops")
	for _, c := range []ruleCase{
		when("of an error", invalid("ServiceAccount runner"), needsAccount).finds(badAccount),
		when("of a later error", needsAccount, invalid("ServiceAccount runner")).finds(deniedPod).finds(badAccount),
		when("of an error elsewhere", invalid("ServiceAccount runner {metadata: {namespace: ops}}"), needsAccount).
			finds("error invalid-object ServiceAccount ops/runner").finds(deniedPod),
		when("that is graver than its cause", upgrade, remove("ServiceAccount runner"), needsAccount.in(postHook)).
			finds(goneAccount).finds(deniedPod),
		when("that is a warning like its cause", upgrade, write(web), remove("ServiceAccount runner"),
			noAccount.ends(evidence.Tolerated)).finds(goneAccount),
		when("of a cause without a finding", upgrade, remove("ServiceAccount runner"), noAccount).
			finds("error pod-refused Deployment demo/web spec.template.spec.serviceAccountName"),
		when("of a refused CRD", invalid(widgets).in(crds), noWidget, badWidget, widget.drops("spec.size")).
			finds("error invalid-object" + ofWidgets),
		when("of a refused namespace", invalid("Namespace ops"), needsOps).finds("error invalid-object Namespace ops"),
		when("of a hook ahead of its namespace", needsOps.in(preHook), write(inOps).in(preHook),
			write("Namespace ops").refused(refusal.AlreadyExists, "", "already exists")).finds(noOps),
		when("of a denied wait", unwatched, do(evidence.VerbWatch, job).refusedFor(refusal.Denied, "replicasets.apps")).
			finds("error forbidden Deployment demo/web"),
		when("of a hook with two events", invalid(job).in(preHook), invalid(job).in(postHook)).
			finds("error invalid-object Job demo/setup"),
	} {
		t.Run(c.name, c.run)
	}
}

func TestUnexplainedRefusal(t *testing.T) {
	when("", remove(web).refused(refusal.Malformed, "", "the server's words\nand more")).
		finds("error invalid-object Deployment demo/web", "it is refused: the server's words |").run(t)
}

func draftOf(severity finding.Severity, rule, name, message string) rules.Draft {
	return rules.Draft{Finding: finding.Finding{
		Severity: severity, Rule: rule, Message: message, Object: &finding.Object{Kind: "Job", Name: name},
	}}
}

func TestDecide(t *testing.T) {
	drafts := []rules.Draft{
		draftOf(finding.Note, "noted", "a", "n"), draftOf(finding.Warning, "warned", "b", "1"),
		draftOf(finding.Error, "failed", "a", "e"), draftOf(finding.Warning, "warned", "a", "2"),
	}
	failed := plan.Ignore{Rule: "failed"}
	for name, c := range map[string]struct {
		ignore  []plan.Ignore
		strict  bool
		order   string
		verdict finding.Verdict
	}{
		"an error fails":  {nil, false, "e12n", finding.Fail},
		"warnings pass":   {[]plan.Ignore{failed}, false, "12n", finding.Pass},
		"strict warnings": {[]plan.Ignore{failed, {Rule: "warned", Object: "Job/b"}}, true, "2n", finding.Fail},
		"strict notes":    {[]plan.Ignore{failed, {Rule: "warned", Object: "J*"}}, true, "n", finding.Pass},
		"another object":  {[]plan.Ignore{{Rule: "failed", Object: "Job/b"}}, false, "e12n", finding.Fail},
	} {
		var result finding.Result
		var reported, returned string
		for _, draft := range judge.Decide(&result, drafts, plan.Policy{Ignore: c.ignore, Strict: c.strict}) {
			returned += draft.Message
		}
		for _, f := range result.Findings {
			reported += f.Message
		}
		if reported != c.order || returned != c.order || result.Verdict != c.verdict {
			t.Errorf("%s: %s with %q (drafts %q), want %s with %q", name, result.Verdict, reported, returned,
				c.verdict, c.order)
		}
		if want := len(drafts) - len(c.order); result.Ignored != want {
			t.Errorf("%s: %d ignored, want %d", name, result.Ignored, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	identity := func(name, field, message string) string {
		var result finding.Result
		draft := draftOf(finding.Error, "failed", name, message)
		draft.Field = field
		judge.Decide(&result, []rules.Draft{draft}, plan.Policy{})
		return result.Findings[0].Identity
	}
	first := identity("a", "spec", "as Helm 3 says")
	if first != identity("a", "spec", "as Helm 4 says") {
		t.Error("the message changes the identity")
	}
	if first == identity("b", "spec", "as Helm 3 says") || first == identity("a", "data", "as Helm 3 says") {
		t.Error("another object or field has the same identity")
	}
}

func TestIdentityWithoutAnObject(t *testing.T) {
	identity := func(message string) string {
		var result finding.Result
		judge.Decide(&result, []rules.Draft{rules.NotChecked("%s", message)}, plan.Policy{})
		return result.Findings[0].Identity
	}
	first := identity("the upgrade was left out: as Helm 3 says")
	if first != identity("the upgrade was left out: as Helm 4 says") {
		t.Error("the cause's wording changes the identity")
	}
	if first == identity("a quota was left out: as Helm 3 says") {
		t.Error("another finding has the same identity")
	}
}
