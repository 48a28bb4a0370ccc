package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// Without a release's records the rehearsal is of a first install, whatever the real deploy would be.

func checkUnseenRelease(e *inquiry) []Draft {
	const otherwise = ", or rehearse it with --from or plan --since"
	why, remedy := "the user may not read", "have list granted on the release records"+otherwise
	if e.Cluster.Snapshot {
		why = "the snapshot does not hold"
		remedy = "take a snapshot of this namespace with --releases" + otherwise
	}
	format := "if release %s exists, its upgrade was not rehearsed, only a first install: %s its records"
	if len(e.Cluster.Gaps[evidence.GapUpgrade]) > 0 {
		format = "release %s exists, but its upgrade was not rehearsed, only a first install: %s its records"
	} else if len(e.Cluster.Gaps[evidence.GapRelease]) == 0 {
		return nil
	}
	if e.Output.Upgrade || e.Action != "" {
		return nil
	}
	return []Draft{NotChecked(format, e.Options.Release, why).Prominently().hint("%s", remedy)}
}

// unlessOfFirstInstall makes a note of a fault that the real upgrade may not meet.
func (e *inquiry) unlessOfFirstInstall(draft Draft) Draft {
	entry, exists := draft.Explains, len(e.Cluster.Gaps[evidence.GapUpgrade]) > 0
	if entry == nil || draft.Severity == finding.Note || e.Output.Upgrade || e.Action != "" ||
		!exists && len(e.Cluster.Gaps[evidence.GapRelease]) == 0 {
		return draft
	}
	isInstallOnly := entry.Phase == render.PhaseCRDs || entry.Phase == render.PhaseNamespace ||
		entry.Phase.IsHook() && !strings.Contains(hookOf(entry.Object), "-upgrade")
	if isInstallOnly && (exists || entry.Phase.IsHook() && entry.HasFault(refusal.AlreadyExists)) {
		draft.Rule, draft.Message = notChecked().name, "only in a first install: "+draft.Message
		return draft.excuse(finding.Note)
	}
	return draft
}
