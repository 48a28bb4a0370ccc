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
uninstall runs it, and otherwise a warning.`,
		fix: `Before the cluster moves, upgrade the release to a chart or values without that API version.
Afterwards the release record has to be edited; chartcheck dryrun --fix-dir writes it.`,
	}
}

// Stranded is the finding for an object of a stored release that the new server does not serve.
// The replacement is another apiVersion that it does serve the kind at, if any.
func Stranded(
	release *record.Release, object *unstructured.Unstructured, minor int, replacement string, servedToday bool,
) Draft {
	stored := &render.Object{Stated: object}
	severity, where, outcome := finding.Error, "its manifest", "every upgrade would fail"
	switch hook := hookOf(stored); {
	case strings.Contains(hook, "delete"):
		where, outcome = "a "+hook+" hook", "an uninstall would fail"
	case hook != "":
		severity, where, outcome = finding.Warning, "a "+hook+" hook", "this chart could not run that hook again"
	}
	draft := about(severity, stored, nil,
		"release %s (revision %d) holds it in %s as %s, which Kubernetes 1.%d does not serve, so %s",
		release.Name, release.Revision, where, object.GetAPIVersion(), minor, outcome)
	draft.Rule = strandedRelease().name
	wanted := "no longer renders it"
	if replacement != "" {
		wanted = "renders it as " + replacement
	}
	if !servedToday {
		return draft.hint("the cluster does not serve it today either. Take a chart that %s, and repair the record: "+
			"chartcheck dryrun %s CHART -n %s --fix-dir fixes", wanted, release.Name, release.Namespace)
	}
	return draft.hint("before the cluster moves, upgrade to a chart or values that %s: helm upgrade %s CHART -n %s",
		wanted, release.Name, release.Namespace)
}
