package rules

import (
	"cmp"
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
		if keeper := e.keeperOf(entry, regenerated.Key); keeper != nil && mayGuardData(regenerated.Key) {
			draft.Severity = finding.Warning
			draft.Message += ", while the data on the volume of " + keeper.ID().String() + " goes by the old one"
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

// keeperOf returns a workload that reads the key of a Secret, and has had a claim since before the deploy.
func (e *inquiry) keeperOf(secret *evidence.Entry, key string) *evidence.Entry {
	readsKey := func(reference workload.Reference) bool {
		return len(reference.Parts) == 0 ||
			slices.ContainsFunc(reference.Parts, func(part workload.Part) bool { return part.Name == key })
	}
	for _, entry := range e.own {
		if runs, _ := workload.Of(entry.Before); runs != nil && entry.Verb == render.VerbWrite && runs.KeepsData() &&
			runs.Completions == 0 && slices.ContainsFunc(refersTo(entry, workload.TargetOf(secret.Stated)), readsKey) {
			return entry
		}
	}
	return nil
}
