package rules

import (
	"fmt"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/render"
)

func storedRelease() rule {
	return rule{
		name:    "stored-release",
		summary: "The release as it is stored in the cluster blocks the upgrade.",
		meaning: `The fault is not in the chart. Helm reads the manifest of the last release to see what to change,
and fails if the cluster no longer serves a kind in it. Helm then says "ensure CRDs are installed
first", and no values can help. A release that was left pending, or whose last record is damaged, blocks
every upgrade too.`,
		fix: `For a removed kind, --fix-dir writes the release record without it, tries the upgrade again, and
prints the kubectl command. For a pending release, roll back to the last good revision.`,

		check:     checkReleaseState,
		eachEntry: checkStoredManifest,
	}
}

func isReleaseStateError(failure string) bool {
	return strings.Contains(failure, "another operation (install/upgrade/rollback) is in progress") ||
		strings.Contains(failure, "has no deployed releases") || isUnreadable(failure)
}

// isUnreadable is true of what Helm says when it has passed over every record, as it cannot decode them.
func isUnreadable(failure string) bool {
	return strings.Contains(failure, "no revision for release")
}

func damagedRecordHint(release, namespace string) string {
	return fmt.Sprintf("restore the record from a backup, or delete it and let Helm adopt the objects: "+
		"kubectl get secrets,configmaps -n %s -l %s", namespace, record.Selector(release))
}

func checkReleaseState(e *inquiry) []Draft {
	if !isReleaseStateError(e.Output.Error) {
		return nil
	}
	draft := general(finding.Error, "the stored release %s, not the chart, blocks the upgrade: %s", e.Options.Release,
		e.Output.Error).detail(e.Output.Error)
	switch {
	case isUnreadable(e.Output.Error):
		draft.Message += " that it can read"
		return []Draft{draft.hint("%s", damagedRecordHint(e.Options.Release, e.Options.StorageNamespace))}
	case e.Output.Uninstalled:
		return []Draft{draft.hint("the release is uninstalled, but from ten revisions on Helm takes another " +
			"for the last; use helm install --replace")}
	case e.Output.StoredRevision < e.Output.Revision-1:
		return []Draft{draft.hint("if no deploy is running: helm rollback %s %d -n %s", e.Options.Release,
			e.Output.StoredRevision, e.Options.StorageNamespace)}
	}
	return []Draft{draft.hint("if no deploy is running, see helm history %s, and start anew with helm uninstall %[1]s",
		helmName(e))}
}

func isRevisionTaken(entry *evidence.Entry) bool {
	return entry.Phase == render.PhaseRecord && strings.Contains(entry.Refusal, "release: already exists")
}

func checkStoredManifest(e *inquiry, entry *evidence.Entry) []Draft {
	switch {
	case isRevisionTaken(entry):
		return []Draft{about(finding.Error, entry.Object, nil,
			"this record of the stored release is damaged, and has the name that the new revision needs; "+
				"the fault is not in the chart").detail(entry.Refusal).
			hint("%s", damagedRecordHint(e.Options.Release, e.Options.StorageNamespace))}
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
		hint("run chartcheck dryrun with --fix-dir fixes: it writes the release record without that object, " +
			"and the kubectl replace command for it")}
}

// DamagedRecord is preflight's finding for a record that Helm cannot decode, and passes over.
func DamagedRecord(release, namespace string, cause error, isLast bool) Draft {
	draft := general(finding.Warning, "a revision of release %s could not be checked: %s", release, cause)
	if isLast {
		draft = general(finding.Error, "release %s cannot be upgraded, or checked: %s", release, cause)
	}
	draft.Rule = storedRelease().name
	return draft.hint("%s", damagedRecordHint(release, namespace))
}

// LastRevision is preflight's finding for a release whose last deploy did not succeed.
func LastRevision(last *record.Release) []Draft {
	draft := general(finding.Warning, "release %s is %s at revision %d, so every upgrade fails",
		last.Name, last.Status, last.Revision).
		hint("if no deploy is running, roll back to a good revision: helm history %s -n %s", last.Name, last.Namespace)
	switch last.Status {
	case "deployed":
		return nil
	case "failed":
		draft = general(finding.Note, "the last deploy of release %s, revision %d, has failed",
			last.Name, last.Revision).Prominently().
			hint("deploy it or roll it back before the move: helm history %s -n %s", last.Name, last.Namespace)
	}
	draft.Rule = storedRelease().name
	return []Draft{draft}
}
