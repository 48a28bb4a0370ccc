package rules

import (
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

func unknownField() rule {
	return rule{
		name:    "unknown-field",
		summary: "An object has a field that its kind does not.",
		meaning: `With Helm 3 the server drops the field and the deploy succeeds, so this is a warning. With the
server-side apply of Helm 4 it is an error. The field may be misspelt, wrongly indented, newer than
the cluster, or missing from an old CRD that Helm has not updated.`,
		fix: `Correct or remove the field, or apply the newer CRD first.`,

		eachEntry: checkUnknownFields,
	}
}

func checkUnknownFields(e *inquiry, entry *evidence.Entry) []Draft {
	drafts := refusals(func(e *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
		return e.suggestField(entry, fault.Path, draft)
	}, refusal.UnknownField)(e, entry)
	loss := e.losses[entry]
	if len(entry.Unknown)+len(entry.TooNew)+len(loss.Unknown)+len(loss.Pruned) == 0 ||
		entry.Outcome == evidence.Kept || e.refusedCRD(entry) != nil {
		return drafts
	}
	for _, path := range slices.Concat(entry.Unknown, loss.Unknown) {
		draft := about(finding.Warning, entry.Object, path, "%s is not a field of %s, and the server drops it", path,
			entry.Stated.GetKind())
		if value, stated := path.Get(entry.Stated.Object); stated && value == nil {
			draft.Severity = finding.Note
		}
		draft.Detail = fmt.Sprintf("unknown field %q", path.String())
		drafts = append(drafts, e.suggestField(entry, path, draft))
	}
	for _, path := range loss.Pruned {
		stored := entry.CRD.Resource().Version
		drafts = append(drafts, e.bySchema(entry, about(finding.Warning, entry.Object, path,
			"%s is dropped, as objects are stored at %s, which lacks it", path, stored).
			hint("add it to the schema of %s, or make %s the storage version", stored, entry.Resource.Version)))
	}
	for _, path := range entry.TooNew {
		severity, outcome := finding.Warning, "the server drops it"
		if e.Output.ServerSide {
			severity, outcome = finding.Error, "server-side apply refuses it"
		}
		draft := about(severity, entry.Object, path, "%s is newer than Kubernetes 1.%d, and %s", path,
			e.Cluster.ServerMinor, outcome)
		draft.OnKey = true
		drafts = append(drafts, draft.hint("remove it, or render it only on newer clusters with semverCompare and "+
			".Capabilities.KubeVersion"))
	}
	return drafts
}

func (e *inquiry) suggestField(entry *evidence.Entry, path fieldpath.Path, draft Draft) Draft {
	draft.OnKey = true
	if len(path) == 0 || e.staleCRDOf(entry) != nil && chartSchemaHas(e, entry, path) {
		return e.bySchema(entry, draft)
	}
	schema, key := e.schemaOf(entry), path[len(path)-1].Key
	if closest, found := suggest.Closest(key, fields.Siblings(entry.Stated, path, schema)); found && closest != key {
		draft = draft.hint("did you mean %s?", closest)
	} else if elsewhere, found := fields.Elsewhere(entry.Stated, path, schema); found {
		draft = draft.hint("did you mean %s? Check the indentation", elsewhere)
	}
	return e.bySchema(entry, draft)
}

func chartSchemaHas(e *inquiry, entry *evidence.Entry, path fieldpath.Path) bool {
	stated, _ := crd.From(e.staleCRDOf(entry).Object.Stated)
	schema := crd.Schema(stated, entry.Resource.Version)
	return schema != nil && slices.Contains(fields.Siblings(entry.Stated, path, schema), path[len(path)-1].Key)
}
