package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func storedRelease() rule {
	return rule{check: checkReleaseState, eachStep: checkStoredManifest, Rule: finding.Rule{
		Name:    "stored-release",
		Summary: "The release as it is stored in the cluster blocks the upgrade.",
		Meaning: `The fault is not in the chart. Helm reads the manifest of the last release to see what to change,
and fails if the cluster no longer serves a kind in it. Helm then says "ensure CRDs are installed
first", and no values can help. A release that was left pending blocks every upgrade too.`,
		Fix: `For a removed kind, --fix-dir writes the release record without it, tries the upgrade again, and
prints the kubectl command. For a pending release, roll back to the last good revision.`,
	}}
}

func isReleaseStateError(err error) bool {
	return strings.Contains(err.Error(), "another operation (install/upgrade/rollback) is in progress") ||
		strings.Contains(err.Error(), "has no deployed releases")
}

func checkReleaseState(d *deploy) []Draft {
	if d.Run.Err == nil || !isReleaseStateError(d.Run.Err) {
		return nil
	}
	release := d.Options.Release + " -n " + d.Options.StorageNamespace
	draft := general(finding.Error, "the stored release %s, not the chart, blocks the upgrade: %s", d.Options.Release, d.Run.Err).detail(d.Run.Err)
	if d.Run.StoredRevision < d.Run.Revision-1 {
		return []Draft{draft.hint("if no deploy is running: helm rollback %s %d -n %s", d.Options.Release, d.Run.StoredRevision, d.Options.StorageNamespace)}
	}
	return []Draft{draft.hint("if no deploy is running, see helm history %s, and start anew with helm uninstall %[1]s", release)}
}

// IsStranding reports whether a step failed on a kind in the stored manifest that is no longer served.
func IsStranding(step *gate.Step) bool {
	return step.Phase == render.PhaseStored && isUnknownKind(step)
}

func checkStoredManifest(d *deploy, step *gate.Step) []Draft {
	switch {
	case step.Phase != render.PhaseStored || step.Verb != render.VerbBuild:
		return nil
	case !IsStranding(step):
		return []Draft{about(finding.Error, step.Object, nil, "Helm cannot read this part of the stored release (revision %d): %s",
			d.Run.StoredRevision, firstLine(step.Err.Error())).detail(step.Err).hint("helm get manifest %s -n %s shows it", d.Options.Release, d.Options.StorageNamespace)}
	}
	return []Draft{about(finding.Error, step.Object, nil,
		"the stored release (revision %d) holds it as %s, which the cluster no longer serves; the fault is not in the chart, and no values can help",
		d.Run.StoredRevision, step.Stated.GetAPIVersion()).detail(step.Err).
		hint("run this chartcheck command with --fix-dir fixes: it writes the release record without that object, and the kubectl replace command for it")}
}
