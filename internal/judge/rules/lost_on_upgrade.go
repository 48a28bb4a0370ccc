package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func lostOnUpgrade() rule {
	return rule{
		name:    "lost-on-upgrade",
		summary: "The upgrade succeeds, and loses data, a password, replicas or values on the way.",
		meaning: `A StatefulSet with a new name gets new, empty claims. A password from randAlphaNum changes with each
upgrade, while the volume of its user keeps the first. A workload that stops stating its replicas drops to one, and
one that states them undoes its autoscaler. An upgrade that is given any value forgets all others of the last
release, and --reuse-values leaves out the defaults that are new in the chart. It is a note where the loss may well
be meant: a password that no workload with a claim reads, or one value dropped of many that are given again.`,
		fix: `Keep the name, read the password back with lookup, and pass all values each time or use
--reset-then-reuse-values. --reset-values says that the old values are to go.`,

		check: func(e *inquiry) []Draft {
			return slices.Concat(checkRegenerated(e), checkForgotten(e), checkSkippedDefaults(e))
		},
		eachEntry: func(e *inquiry, entry *evidence.Entry) []Draft {
			return slices.Concat(checkDataLeftBehind(e, entry), checkReplicas(e, entry))
		},
	}
}

func checkDataLeftBehind(e *inquiry, deleted *evidence.Entry) []Draft {
	if !deleted.Did(render.VerbDelete) || deleted.Phase != render.PhaseStored {
		return nil
	}
	old, _ := workload.Of(deleted.Before)
	if old == nil || len(old.Claims) == 0 {
		return nil
	}
	var successor *evidence.Entry
	for _, entry := range e.own {
		runs, _ := workload.Of(entry.Stored)
		if runs == nil {
			continue
		} else if runs.Mounts(workload.Target{Namespace: old.Pod.Namespace, Name: old.Claims[0].Name}) {
			// It goes on with the data, or copies it.
			return nil
		} else if successor == nil && entry.Before == nil && runs.Succeeds(old) && e.getsNewClaims(entry, runs) {
			successor = entry
		}
	}
	if successor == nil {
		return nil
	}
	var claims []string
	for _, claim := range old.Claims {
		claims = append(claims, claim.Name)
	}
	if old.Replicas > 1 {
		claims = append(claims, "those of its other replicas")
	}
	return []Draft{about(finding.Warning, successor.Object, atName(),
		"it takes the place of StatefulSet %s and starts on empty claims, while the data is in %s",
		deleted.Stated.GetName(), strings.Join(claims, ", ")).
		hint("keep the name %s, or move the data to claims with the new names first", deleted.Stated.GetName())}
}

func deletesClaims(statefulSet *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(statefulSet.Object, "spec", "persistentVolumeClaimRetentionPolicy",
		"whenDeleted")
	return policy == "Delete"
}

// getsNewClaims is false where the cluster has them already, or they are filled from elsewhere.
func (e *inquiry) getsNewClaims(of *evidence.Entry, runs *workload.Workload) bool {
	return of.Phase == render.PhaseManifest && slices.ContainsFunc(e.Journal, func(entry *evidence.Entry) bool {
		claim := entry.Sent
		if claim == nil || claim.GetKind() != "PersistentVolumeClaim" || entry.Before != nil {
			return false
		}
		spec, _ := claim.Object["spec"].(map[string]any)
		return runs.Mounts(workload.TargetOf(claim)) &&
			spec["volumeName"] == nil && spec["dataSource"] == nil && spec["dataSourceRef"] == nil
	})
}

func checkReplicas(e *inquiry, entry *evidence.Entry) []Draft {
	if !entry.Did(render.VerbWrite) || entry.Before == nil || entry.Stored == nil {
		return nil
	}
	before, _, _ := unstructured.NestedInt64(entry.Before.Object, "spec", "replicas")
	after, _, _ := unstructured.NestedInt64(entry.Stored.Object, "spec", "replicas")
	if after >= before || after == 0 {
		return nil
	}
	path := fieldpath.Keys("spec", "replicas")
	draft := about(finding.Warning, entry.Object, path, "its replicas drop from %d to %d", before, after)
	if stated, _ := path.Get(entry.Stated.Object); stated == nil {
		draft.Message += ", as the field is not stated"
		return []Draft{
			draft.hint("state it, or deploy this when %s can bear the load", count(int(after), "Pod")),
		}
	}
	for _, scaler := range e.own {
		if scaler.Stored != nil && scaler.Before != nil && scaler.Stored.GetKind() == "HorizontalPodAutoscaler" &&
			refersTo(scaler, workload.TargetOf(entry.Stored)) != nil {
			draft.Message += ", which undoes the work of " + scaler.ID().String()
			return []Draft{draft.hint("leave the field out where there is an autoscaler")}
		}
	}
	return nil
}

// refersTo returns the references of an entry's object to another.
func refersTo(entry *evidence.Entry, target workload.Target) (references []workload.Reference) {
	for _, reference := range workload.Dependencies(entry.Stated) {
		if reference.Target == target {
			references = append(references, reference)
		}
	}
	return references
}
