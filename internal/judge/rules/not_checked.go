package rules

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func notChecked() rule {
	return rule{check: checkGaps, eachStep: checkSkipped, Rule: finding.Rule{
		Name:    "not-checked",
		Summary: "Something that can change the verdict was not checked.",
		Meaning: `The user may not read it, the snapshot does not hold it, or only the real cluster can answer: an
aggregated API or a conversion webhook. The verdict holds for everything else.`,
		Fix: `Check with more rights, or take a snapshot that holds it. docs/accuracy.md lists the limits.`,
	}}
}

// NotChecked is a note on something that the rehearsal itself left out.
func NotChecked(format string, args ...any) Draft {
	draft := general(finding.Note, format, args...)
	draft.Rule = "not-checked"
	return draft
}

func checkSkipped(_ *deploy, step *gate.Step) []Draft {
	switch {
	case step.Verb == render.VerbDelete && step.Phase.IsHook() && step.Before != nil && slices.ContainsFunc(step.Before.GetFinalizers(), isForeign):
		return []Draft{NotChecked("Helm waits for hook %s to be deleted, and whether its finalizers (%s) let it go was not checked",
			Identify(step.Stated), strings.Join(step.Before.GetFinalizers(), ", "))}
	case step.Verb != render.VerbWrite:
		return nil
	case step.Skipped && step.CRD != nil:
		return []Draft{NotChecked("%s was not checked: applying it needs the conversion webhook of %s", Identify(step.Stated), step.CRD.Outline.Name)}
	case step.Skipped && step.Stored == nil:
		draft := NotChecked("objects of kind %s in %s were not checked: only the cluster serves it, through an aggregated API or one that it has switched on",
			step.Stated.GetKind(), step.Stated.GetAPIVersion())
		draft.At = step.Object
		return []Draft{draft}
	case step.CRD != nil && step.CRD.ConvertsByWebhook() && len(step.CRD.Outline.Spec.Versions) > 1:
		return []Draft{NotChecked("conversion of %s was not checked, as its webhook is not called", step.CRD.Outline.Name)}
	}
	return nil
}

// isForeign is true of a finalizer that Kubernetes' own controllers do not clear.
func isForeign(finalizer string) bool {
	return !strings.HasPrefix(finalizer, "kubernetes.io/")
}

func checkGaps(d *deploy) (drafts []Draft) {
	facts := d.Mirror.Facts()
	why, remedy := "the user may not read them", ""
	if facts.Kind == target.Snapshot {
		why, remedy = "the snapshot does not hold them", "chartcheck snapshot takes --releases, --secrets and --include"
	}
	for _, gap := range []struct {
		kind   mirror.Gap
		format string
	}{
		{mirror.GapRelease, "rehearsed as a first install: the records of release %s were not read, as %s"},
		{mirror.GapState, "not taken into account: %s; %s"},
		{mirror.GapExisting, "taken not to exist, for the ownership check too: %s; %s"},
		{mirror.GapLookup, "lookup was given nothing for: %s; %s, or --no-lookup is set"},
		{mirror.GapSchema, "the schemas of these CRDs come from the OpenAPI documents, and were not compared with the chart's: %s; %s"},
	} {
		if missed := d.Mirror.Gaps(gap.kind); len(missed) > 0 {
			draft := NotChecked(gap.format, some(missed, 8), why).hint("%s", remedy)
			draft.Detail = strings.Join(missed, "\n")
			drafts = append(drafts, draft)
		}
	}
	for _, shipped := range d.CRDs {
		if shipped.Unreplayed {
			drafts = append(drafts, NotChecked("the existing objects of %s were not tried on its new schema: %s", shipped.New.Name, why).hint("%s", remedy))
		}
	}
	minor := d.Mirror.Sandbox.Minor()
	if d.Emulated && facts.Minor != minor {
		drafts = append(drafts, NotChecked("fields newer than Kubernetes 1.%d may pass, as a newer server emulates it", minor).hint("--exact uses the real one"))
	}
	if facts.Kind != target.Blank && facts.Minor != minor {
		drafts = append(drafts, NotChecked("the cluster runs Kubernetes 1.%d, and was judged as it would be on 1.%d", facts.Minor, minor))
	}
	return drafts
}
