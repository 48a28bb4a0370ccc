package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func notChecked() rule {
	return rule{
		name:    "not-checked",
		summary: "Something that can change the verdict was not checked.",
		meaning: `The user may not read it, the snapshot does not hold it, or only the real cluster can answer: an
aggregated API, a conversion webhook, a policy that needs the network, or the admission of OpenShift. The
verdict holds for everything else. Where a pass would mislead without it, the note is shown without
--verbose.`,
		fix: `Check with more rights, or take a snapshot that holds it. docs/accuracy.md lists the limits.`,

		check: func(e *inquiry) []Draft {
			return slices.Concat(checkUnseenRelease(e), checkOwnAdmission(e), checkAssumed(e), checkGaps(e),
				checkPolicies(e), checkUncheckedRules(e), checkBorrowed(e), Unrendered(e.Unrendered))
		},
		eachEntry: checkUnjudged,
	}
}

// NotChecked is a note on something that the rehearsal itself left out.
func NotChecked(format string, args ...any) Draft {
	draft := general(finding.Note, format, args...)
	draft.Rule = notChecked().name
	return draft
}

// Unexplored is a note on switches that --explore has not tried.
func Unexplored(why string, switches []string) Draft {
	return NotChecked("switches not tried, as %s: %s", why, some(switches, 4))
}

func checkUnjudged(_ *inquiry, entry *evidence.Entry) []Draft {
	switch {
	case entry.Verb == render.VerbDelete && entry.Phase.IsHook() && entry.Before != nil &&
		slices.ContainsFunc(entry.Before.GetFinalizers(), isForeign):
		return []Draft{NotChecked("Helm waits for hook %s to be deleted, "+
			"and whether its finalizers (%s) let it go was not checked",
			entry.ID(), strings.Join(entry.Before.GetFinalizers(), ", "))}
	case entry.Verb != render.VerbWrite:
		return nil
	case entry.Outcome == evidence.Unconverted:
		return []Draft{NotChecked("%s was not checked: applying it needs the conversion webhook of %s", entry.ID(),
			entry.CRD.Outline.Name)}
	case entry.Outcome == evidence.Unprovisioned:
		draft := NotChecked("%s grows, which the cluster refuses unless its StorageClass has allowVolumeExpansion",
			entry.ID()).hint("check against the cluster or a snapshot, or give the class with --objects")
		draft.At, draft.Path = entry.Object, fieldpath.Keys("spec", "resources", "requests", "storage")
		return []Draft{draft.Prominently()}
	case entry.Outcome == evidence.Unserved:
		draft := NotChecked("objects of kind %s in %s were not checked: only the cluster serves it, "+
			"through an aggregated API or one that it has switched on",
			entry.Stated.GetKind(), entry.Stated.GetAPIVersion())
		draft.At = entry.Object
		return []Draft{draft}
	case entry.CRD.ConvertsByWebhook() && len(entry.CRD.Outline.Spec.Versions) > 1:
		return []Draft{NotChecked("conversion of %s was not checked, as its webhook is not called",
			entry.CRD.Outline.Name)}
	}
	return nil
}

// isForeign is true of a finalizer that Kubernetes' own controllers do not clear.
func isForeign(finalizer string) bool {
	return !strings.HasPrefix(finalizer, "kubernetes.io/")
}

// checkOwnAdmission is for what OpenShift's kube-apiserver has and a stock one lacks.
func checkOwnAdmission(e *inquiry) []Draft {
	runsPods := func(entry *evidence.Entry) bool {
		runs, _ := workload.Of(entry.Stored)
		return runs != nil
	}
	if e.Cluster.APIs.Served["security.openshift.io"] == nil || !slices.ContainsFunc(e.own, runsPods) {
		return nil
	}
	return []Draft{NotChecked("the Pods were not checked against OpenShift's SecurityContextConstraints, " +
		"which can refuse or change them").Prominently().
		hint("only the cluster can say: give the manifest to oc adm policy scc-subject-review -z ACCOUNT -f -")}
}

func checkAssumed(e *inquiry) (drafts []Draft) {
	if empty := e.Cluster.Gaps[evidence.GapEmpty]; len(empty) > 0 {
		drafts = append(drafts, NotChecked("--objects %s holds no object", some(empty, 4)).Prominently().
			hint("of a folder, only the .yaml, .yml and .json files are read"))
	}
	for _, name := range e.Cluster.Gaps[evidence.GapNamespace] {
		makesIt := func(entry *evidence.Entry) bool { return subjectOf(entry) == "Namespace "+name }
		if !slices.ContainsFunc(e.own, makesIt) {
			drafts = append(drafts, NotChecked("namespace %s is taken to exist, though nothing here makes it first",
				name).
				Prominently().hint("%s; or give the cluster, a snapshot or --objects", e.Terms.CreateNamespace))
		}
	}
	for _, account := range e.Cluster.Gaps[evidence.GapAccount] {
		drafts = append(drafts, NotChecked("rehearsed as an administrator, as the rights of %s are not known", account).
			Prominently().hint("give its bindings with --objects, or a snapshot that has the roles and bindings"))
	}
	if misspelt := e.Cluster.Gaps[evidence.GapMisspelt]; len(misspelt) > 0 {
		draft := NotChecked("unknown or invalid fields in the assumed objects have no effect: %s", some(misspelt, 4))
		drafts = append(drafts, draft.Prominently().detail(strings.Join(misspelt, "\n")).hint("correct or remove them"))
	}
	return drafts
}

func checkGaps(e *inquiry) (drafts []Draft) {
	why, remedy := "the user may not read them", ""
	if e.Cluster.Snapshot {
		why, remedy = "the snapshot does not hold them", "chartcheck snapshot takes --releases, --secrets and --include"
	}
	for _, gap := range []struct {
		kind   evidence.Gap
		format string
	}{
		{evidence.GapState, "not taken into account: %s; %s"},
		{evidence.GapExisting, "taken not to exist, for the ownership check too: %s; %s"},
		{evidence.GapLookup, "lookup was given nothing for: %s; %s, or --no-lookup is set"},
		{evidence.GapSchema, "the schemas of these CRDs come from the OpenAPI documents, " +
			"and were not compared with the chart's: %s; %s"},
	} {
		if missed := e.Cluster.Gaps[gap.kind]; len(missed) > 0 {
			draft := NotChecked(gap.format, some(missed, 8), why).hint("%s", remedy)
			draft.Detail = strings.Join(missed, "\n")
			drafts = append(drafts, draft)
		}
	}
	if unread := sets.List(sets.New(e.Needs.Unread...)); len(unread) > 0 {
		draft := NotChecked("references to these were not followed: %s; %s", some(unread, 8), why)
		if e.NoLookup {
			draft.Message += ", or --no-lookup is set"
		}
		drafts = append(drafts, draft.hint("%s", remedy).detail(strings.Join(unread, "\n")))
	}
	for _, shipped := range e.CRDs {
		if shipped.Unreplayed {
			drafts = append(drafts, NotChecked("the existing objects of %s were not tried on its new schema: %s",
				shipped.After.Outline.Name, why).hint("%s", remedy))
		}
	}
	minor := e.Cluster.ServerMinor
	if e.Cluster.Emulated && e.Cluster.Minor != minor {
		drafts = append(drafts, NotChecked("fields newer than Kubernetes 1.%d may pass, as a newer server emulates it",
			minor).hint("--exact uses the real one"))
	}
	if !e.Cluster.Blank && e.Cluster.Minor != minor {
		drafts = append(drafts, NotChecked("the cluster runs Kubernetes 1.%d, and was judged as it would be on 1.%d",
			e.Cluster.Minor, minor))
	}
	return drafts
}
