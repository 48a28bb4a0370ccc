package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/render"
)

func storedRelease() rule {
	return rule{
		name:    "stored-release",
		summary: "The release as it is stored in the cluster blocks the upgrade.",
		meaning: `The fault is not in the chart. Helm reads the manifest of the last release to see what to change,
and fails if the cluster no longer serves a kind in it. Helm then says "ensure CRDs are installed
first", and no values can help. A release that was left pending blocks every upgrade too.`,
		fix: `For a removed kind, --fix-dir writes the release record without it, tries the upgrade again, and
prints the kubectl command. For a pending release, roll back to the last good revision.`,

		check:     checkReleaseState,
		eachEntry: checkStoredManifest,
	}
}

func isReleaseStateError(failure string) bool {
	return strings.Contains(failure, "another operation (install/upgrade/rollback) is in progress") ||
		strings.Contains(failure, "has no deployed releases")
}

func checkReleaseState(e *inquiry) []Draft {
	if !isReleaseStateError(e.Output.Error) {
		return nil
	}
	draft := general(finding.Error, "the stored release %s, not the chart, blocks the upgrade: %s", e.Options.Release,
		e.Output.Error).detail(e.Output.Error)
	if e.Output.StoredRevision < e.Output.Revision-1 {
		return []Draft{draft.hint("if no deploy is running: helm rollback %s %d -n %s", e.Options.Release,
			e.Output.StoredRevision, e.Options.StorageNamespace)}
	}
	return []Draft{draft.hint("if no deploy is running, see helm history %s, and start anew with helm uninstall %[1]s",
		helmName(e))}
}

func checkStoredManifest(e *inquiry, entry *evidence.Entry) []Draft {
	switch {
	case entry.Phase != render.PhaseStored || entry.Verb != render.VerbBuild:
		return nil
	case !entry.IsStranding():
		return []Draft{about(finding.Error, entry.Object, nil,
			"Helm cannot read this part of the stored release (revision %d): %s",
			e.Output.StoredRevision, firstLine(entry.Refusal)).detail(entry.Refusal).
			hint("helm get manifest %s shows it", helmName(e))}
	}
	return []Draft{about(finding.Error, entry.Object, nil,
		"the stored release (revision %d) holds it as %s, which the cluster no longer serves; "+
			"the fault is not in the chart, and no values can help",
		e.Output.StoredRevision, entry.Stated.GetAPIVersion()).detail(entry.Refusal).
		hint("run this chartcheck command with --fix-dir fixes: it writes the release record without that object, " +
			"and the kubectl replace command for it")}
}
