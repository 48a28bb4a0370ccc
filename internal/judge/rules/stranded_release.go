package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/render"
)

func strandedRelease() rule {
	return rule{
		name:    "stranded-release",
		summary: "A cluster upgrade would leave a release that Helm cannot upgrade.",
		meaning: `From chartcheck preflight. The stored manifest holds a kind that the new version does not serve, so
every later upgrade, rollback and uninstall of the release fails. A stored hook is an error if an
uninstall runs it, and otherwise a warning. Two more are warnings: a kind in a later revision that
failed, which uninstall and rollback read, and one that the stored chart would render only after the move.`,
		fix: `Before the cluster moves, upgrade the release to a chart or values without that API version.
Afterwards the release record has to be edited; chartcheck dryrun --fix-dir writes it.`,
	}
}

// Removed is an object of a kind that the Minor does not serve.
type Removed struct {
	Object *unstructured.Unstructured
	Minor  int
	// Replacement is another apiVersion that it does serve the kind at, if any.
	Replacement string
	ServedToday bool
}

// Stranding says where a release has such an object.
type Stranding int

const (
	// InCurrent is the revision that an upgrade starts from.
	InCurrent Stranding = iota
	// InLast is a later one, which did not succeed.
	InLast
	// InChart is what the stored chart would render after the move.
	InChart
)

// Stranded is the finding for an object of a stored release that the new server does not serve.
func Stranded(release *record.Release, removed Removed, where Stranding) Draft {
	stored := &render.Object{Stated: removed.Object}
	severity, has, outcome := finding.Error, "holds it in its manifest", "every upgrade would fail"
	switch hook := hookOf(stored); {
	case where == InChart:
		severity, has = finding.Warning, "has a chart that would render it after the move"
		outcome = "that chart could not be deployed again"
	case strings.Contains(hook, "delete"):
		has, outcome = "holds it in a "+hook+" hook", "an uninstall would fail"
	case hook != "":
		severity, has = finding.Warning, "holds it in a "+hook+" hook"
		outcome = "this chart could not run that hook again"
	case where == InLast:
		outcome = "an uninstall or a rollback would fail"
	}
	if where == InLast {
		severity = finding.Warning
	}
	draft := about(severity, stored, nil,
		"release %s (revision %d) %s as %s, which Kubernetes 1.%d does not serve, so %s",
		release.Name, release.Revision, has, removed.Object.GetAPIVersion(), removed.Minor, outcome)
	draft.Rule = strandedRelease().name
	wanted := "no longer renders it"
	if removed.Replacement != "" {
		wanted = "renders it as " + removed.Replacement
	}
	switch {
	case where == InChart:
		return draft.hint("for the next upgrade, take a chart or values that %s", wanted)
	case !removed.ServedToday && where == InCurrent:
		return draft.hint("the cluster does not serve it today either. Take a chart that %s, and repair the record: "+
			"chartcheck dryrun %s CHART -n %s --fix-dir fixes", wanted, release.Name, release.Namespace)
	}
	return draft.hint("before the cluster moves, upgrade to a chart or values that %s: helm upgrade %s CHART -n %s",
		wanted, release.Name, release.Namespace)
}

// NotRerendered is the note on a stored chart that could not be rendered whole for the new version.
func NotRerendered(release *record.Release, minor int, why string) Draft {
	return NotChecked("not all that the chart of release %s would render after the move was checked: %s",
		release.Name, why).
		hint("chartcheck dryrun %s CHART -n %s --kube-version 1.%d checks it", release.Name, release.Namespace, minor)
}

// Undeployable is the finding for a stored chart that renders today, and not for the new version.
func Undeployable(release *record.Release, minor int, cause string) Draft {
	draft := general(finding.Warning, "the chart of release %s could not be deployed again on Kubernetes 1.%d: %s",
		release.Name, minor, strings.Join(strings.Fields(cause), " ")).detail(cause)
	draft.Rule = strandedRelease().name
	return draft.hint("for the next upgrade, take a chart that supports that version")
}
