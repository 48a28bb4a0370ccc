package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/lists"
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
	if old == nil || old.Completions > 0 {
		return nil
	}
	// A claim that is deleted too has a finding of its own.
	claims := lists.Filter(old.ClaimNames(), func(name string) bool {
		claim := workload.Target{Kind: "PersistentVolumeClaim", Namespace: old.Pod.Namespace, Name: name}
		return !slices.ContainsFunc(e.own, func(entry *evidence.Entry) bool {
			return entry.Did(render.VerbDelete) && workload.TargetOf(entry.Stated) == claim ||
				entry.Verb == render.VerbWrite && mounts(entry, claim)
		})
	})
	if len(claims) == 0 {
		return nil
	}
	at := slices.IndexFunc(e.own, func(entry *evidence.Entry) bool {
		runs, _ := workload.Of(entry.Stored)
		return runs != nil && entry.Before == nil && runs.Succeeds(old) && e.getsNewClaims(entry, runs)
	})
	if at < 0 {
		return nil
	} else if len(old.Claims) > 0 && old.Replicas > 1 {
		claims = append(claims, "those of its other replicas")
	}
	return []Draft{about(finding.Warning, e.own[at].Object, atName(),
		"it takes the place of %s and starts on empty claims, while the data is in %s",
		subjectOf(deleted), strings.Join(claims, ", ")).
		hint("keep the name and kind, mount the old claim, or move the data to claims with the new names first")}
}

// mounts is true of a workload that goes on with a claim's data, or copies it.
func mounts(entry *evidence.Entry, claim workload.Target) bool {
	runs, _ := workload.Of(entry.Stored)
	return runs != nil && runs.Mounts(claim)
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
	at := slices.IndexFunc(e.own, func(scaler *evidence.Entry) bool {
		return scaler.Stored != nil && scaler.Stored.GetKind() == "HorizontalPodAutoscaler" &&
			refersTo(scaler, workload.TargetOf(entry.Stored)) != nil
	})
	switch stated, _ := path.Get(entry.Stated.Object); {
	case stated == nil && at >= 0:
		draft.Message += " until " + e.own[at].ID().String() + " acts, as the field is no longer stated"
		return []Draft{draft.hint("this happens once; deploy it when %s can bear the load", count(int(after), "Pod"))}
	case stated == nil:
		draft.Message += ", as the field is not stated"
		return []Draft{draft.hint("state the number that you want")}
	case at >= 0 && e.own[at].Before != nil:
		draft.Message += ", which undoes the work of " + e.own[at].ID().String()
		return []Draft{draft.hint("leave the field out where there is an autoscaler")}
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
