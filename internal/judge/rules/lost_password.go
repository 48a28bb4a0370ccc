package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func checkRegenerated(e *inquiry) (drafts []Draft) {
	for _, regenerated := range e.Values.Regenerated {
		entry, path := e.Journal[regenerated.Entry], fieldpath.Keys("stringData", regenerated.Key)
		if _, isPlain := path.Get(entry.Stated.Object); !isPlain {
			path = fieldpath.Keys("data", regenerated.Key)
		}
		draft := about(finding.Note, entry.Object, path, "its key %s is made up anew with each deploy",
			regenerated.Key).
			hint("%s", cmp.Or(e.Terms.KeepGenerated, "read the live value back with lookup, or set it in the values"))
		if keeper := e.keeperOf(entry, regenerated.Key); keeper != nil {
			draft.Severity = finding.Warning
			draft.Message += ", while " + keeper.ID().String() + " reads it and keeps its data from before"
		}
		draft.Explains, draft.KeepsSeverity = entry, draft.Severity == finding.Note
		drafts = append(drafts, draft)
	}
	return drafts
}

var (
	guardingKey = regexp.MustCompile(`(?i)pass|pwd|pw$|secret|key|token|auth|credential|cookie|salt|ur[il]$|dsn$`)
	fleetingKey = regexp.MustCompile(`(?i)session|csrf|nonce|jwt`)
)

func mayGuardData(key string) bool {
	return guardingKey.MatchString(key) && !fleetingKey.MatchString(key)
}

// keeperOf returns a workload that has had a claim since before the deploy, and may guard its data with the key.
func (e *inquiry) keeperOf(secret *evidence.Entry, key string) *evidence.Entry {
	for _, entry := range e.own {
		before, _ := workload.Of(entry.Before)
		if before == nil || entry.Verb != render.VerbWrite || len(before.ClaimNames()) == 0 || before.Completions > 0 {
			continue
		}
		for _, use := range refersTo(entry, workload.TargetOf(secret.Stated)) {
			isRead := len(use.Parts) == 0 ||
				slices.ContainsFunc(use.Parts, func(part workload.Part) bool { return part.Name == key })
			if isRead && (mayGuardData(key) || mayGuardData(variableOf(entry, use))) && !isOfSidecar(entry, use) {
				return entry
			}
		}
	}
	return nil
}

// variableOf names the variable that a reference gives its value, or is "".
func variableOf(entry *evidence.Entry, use workload.Reference) string {
	at := slices.Index(use.Path, fieldpath.Step{Key: "valueFrom"})
	if at < 0 {
		return ""
	}
	name, _ := use.Path[:at].Child("name").Get(entry.Stated.Object)
	return fmt.Sprint(name)
}

// isOfSidecar is true of a variable of a container that leaves the data to another.
func isOfSidecar(entry *evidence.Entry, use workload.Reference) bool {
	runs, _ := workload.Of(entry.Stated)
	if runs == nil || use.Path[len(runs.SpecPath)].Key != "containers" {
		return false
	}
	reader := runs.Pod.Spec.Containers[use.Path[len(runs.SpecPath)+1].Index]
	return !runs.HasData(reader) && slices.ContainsFunc(runs.Pod.Spec.Containers, runs.HasData)
}
