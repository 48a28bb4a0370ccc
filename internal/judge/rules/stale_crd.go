package rules

import (
	"fmt"
	"path"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
)

func staleCRD() rule {
	return rule{check: checkStaleCRDs, Rule: finding.Rule{
		Name:    "stale-crd",
		Summary: "crds/ has a CRD that this deploy will not apply.",
		Meaning: `Helm never applies crds/ on an upgrade, and Helm 3 skips a CRD that exists. New fields are then dropped
in silence, and new kinds are missing. Only spec is compared, without descriptions, server defaults
and caBundle. It is a note if an earlier hook Job has the right to write CRDs.`,
		Fix: `Apply the CRDs before the upgrade. --fix-dir writes them with the command, and --apply-crds rehearses
a pipeline that does so.`,
	}}
}

func (d *deploy) whyNotApplied(shipped *gate.ShippedCRD) string {
	switch {
	case d.Run.Upgrade:
		return "and an upgrade does not apply crds/"
	case shipped.Step == nil:
		return "and --skip-crds leaves it out"
	}
	return "and Helm skips a CRD that exists"
}

func (d *deploy) applyCommand(shipped *gate.ShippedCRD) string {
	const apply = "kubectl apply --server-side --force-conflicts -f "
	_, file, _ := strings.Cut(shipped.Object.Template, "/")
	if d.Chart.IsDir && strings.HasPrefix(file, "crds/") {
		return apply + path.Join(d.ChartName, file)
	}
	return "helm show crds " + d.ChartName + " | " + apply + "-"
}

func checkStaleCRDs(d *deploy) (drafts []Draft) {
	for _, shipped := range d.CRDs {
		kind, _ := definedKind(shipped.Object.Stated)
		// A deploy that ended early, or a finding on the kind or on its deletion, says more.
		if !shipped.IsStale() || d.Run.Err != nil || d.unknownKinds.Has(kind) || shipped.After == nil && shipped.Before != nil {
			continue
		}
		state := "the cluster lacks it"
		if shipped.After != nil {
			state = fmt.Sprintf("the cluster has it in another form (the chart's %s)", some(shipped.Differences, 4))
		}
		draft := about(finding.Warning, shipped.Object, fieldpath.Keys("metadata", "name"), "%s, %s", state, d.whyNotApplied(shipped))
		draft.Detail = strings.Join(shipped.Differences, "\n")
		switch {
		case shipped.Writer != "":
			draft = about(finding.Note, shipped.Object, nil, "%s has it in another form, which is the one that is applied", shipped.Writer)
		case d.crdJob != nil:
			draft.Severity = finding.Note
			draft = draft.hint("hook %s may write CRDs, and was not run", Identify(d.crdJob.Stated))
		default:
			draft = draft.hint("apply it first: %s", d.applyCommand(shipped))
		}
		drafts = append(drafts, draft)
	}
	return drafts
}
