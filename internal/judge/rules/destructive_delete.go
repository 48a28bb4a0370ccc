package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

func destructiveDelete() rule {
	return rule{
		name:    "destructive-delete",
		summary: "An upgrade or an uninstall deletes something that holds data, is still in use or is another's.",
		meaning: `Helm deletes what the last release had and the new one lacks, even if another release has adopted it.
A CRD takes all its objects with it, a Namespace all that is in it, and a claim usually its volume. An object
that has become a hook, or has moved to crds/, counts as gone. A hook is deleted each time that it runs again.
What moves from one Kustomization or Application to another is deleted if the first prunes before the second
applies.`,
		fix: `Annotate the live object with helm.sh/resource-policy=keep before the upgrade, or go on rendering
it.`,

		eachEntry: checkDestructiveDelete,
	}
}

func checkDestructiveDelete(e *inquiry, entry *evidence.Entry) []Draft {
	if entry.Outcome == evidence.Raced && holdsData(entry) {
		return []Draft{about(finding.Warning, entry.Object, nil,
			"it moves to %s, and is deleted with what it holds if it is pruned here before that applies it",
			entry.Refusal).
			hint("%s", e.Terms.Keep)}
	} else if !entry.Did(render.VerbDelete) || entry.Before == nil || isWrittenAgain(e, entry) ||
		entry.Phase.IsHook() && madeEarlier(e, entry) {
		return nil
	}
	var harms []string
	switch {
	case entry.Resource == crd.Resource && entry.Instances < 0:
		harms = append(harms, "with all its custom resources, which could not be counted")
	case entry.Resource == crd.Resource && e.Action == plan.Uninstall:
		if len(entry.Foreign) > 0 {
			harms = append(harms, fmt.Sprintf("with %s that the release does not own: %s",
				count(len(entry.Foreign), "custom resource"), some(entry.Foreign, 5)))
		}
	case entry.Resource == crd.Resource:
		harms = append(harms, "with its "+count(entry.Instances, "custom resource"))
	case entry.Resource.GroupResource() == corev1.Resource("namespaces"):
		harms = append(harms, "with everything in it")
	case entry.Stated.GetKind() == "PersistentVolumeClaim":
		harms = append(harms, "and its data with it unless the volume is retained")
	case deletesClaims(entry.Before):
		harms = append(harms, "and its claims with it, by its retention policy")
	}
	owner := entry.Before.GetAnnotations()["meta.helm.sh/release-name"]
	if owner != "" && owner != e.Options.Release && e.Output.StoredRevision > 0 && !entry.Phase.IsHook() {
		harms = append(harms, "though it now belongs to release "+owner)
	}
	if entry.Phase.IsHook() {
		if len(harms) == 0 {
			return nil
		}
		return []Draft{about(finding.Warning, entry.Object, fieldpath.Keys("metadata", "annotations", "helm.sh/hook"),
			"it is a hook, so %s deletes the live one before it makes it anew, %s", e.Terms.Name(), harms[0]).
			hint("make it an ordinary object and adopt it with helm upgrade --take-ownership, " +
				"or a hook of pre-install alone")}
	}
	user, path := userOf(e, entry)
	if user != nil {
		harms = append(harms, fmt.Sprintf("while %s still uses it", user.ID()))
	}
	if len(harms) == 0 {
		return nil
	}
	draft := about(finding.Warning, entry.Object, nil, "the %s deletes it, %s", e.command(), strings.Join(harms, ", "))
	if e.Action == plan.Uninstall {
		// An uninstall goes by the stored manifest, and not by the live object.
		return []Draft{
			draft.remedy(e.Terms.Keep, "to keep it, first deploy it with the annotation helm.sh/resource-policy: keep"),
		}
	}
	if user != nil {
		draft.At, draft.Path = user.Object, path
	}
	return []Draft{draft.remedy(e.Terms.Keep, "to keep it, first run: kubectl annotate %s helm.sh/resource-policy=keep",
		kubectlName(entry.Stated))}
}

func holdsData(entry *evidence.Entry) bool {
	kinds := []string{"CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"}
	return slices.Contains(kinds, entry.Stated.GetKind())
}

// madeEarlier is true of a hook that this deploy has itself created, and that holds nothing yet.
func madeEarlier(e *inquiry, deleted *evidence.Entry) bool {
	return e.earlier(deleted, func(other *evidence.Entry) bool {
		return other.Verb == render.VerbWrite && other.Phase.IsHook() && other.ID() == deleted.ID()
	}) != nil
}

// isWrittenAgain is true of an object without data of its own that a later hook puts back for good.
func isWrittenAgain(e *inquiry, deleted *evidence.Entry) bool {
	for _, last := range slices.Backward(e.own) {
		if last.Outcome == evidence.Done && last.ID() == deleted.ID() {
			return last.Verb == render.VerbWrite && !holdsData(deleted)
		}
	}
	return false
}

func userOf(e *inquiry, deleted *evidence.Entry) (*evidence.Entry, fieldpath.Path) {
	for _, entry := range e.own {
		if entry.Verb != render.VerbWrite ||
			entry.Phase != render.PhaseManifest && entry.Phase != render.PhasePostHook {
			continue
		}
		if uses := refersTo(entry, workload.TargetOf(deleted.Stated)); len(uses) > 0 {
			return entry, uses[0].Path
		}
	}
	return nil, nil
}
