package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
)

// staleCRDOf returns the chart's newer form of the CRD that judged an entry, if it has one.
func (e *inquiry) staleCRDOf(entry *evidence.Entry) *evidence.ShippedCRD {
	for _, shipped := range e.CRDs {
		if entry.CRD != nil && shipped.Object.Stated.GetName() == entry.CRD.Outline.Name && shipped.IsStale() &&
			shipped.Writer == "" {
			return shipped
		}
	}
	return nil
}

// bySchema says whose CRD judged a custom resource, and what follows from that.
func (e *inquiry) bySchema(entry *evidence.Entry, draft Draft) Draft {
	if entry.CRD == nil {
		return draft
	}
	draft.Schema = entry.CRD.Outline.Name + " " + entry.Resource.Version + ", from "
	switch writer := evidence.LastCRDWrite(e.before(entry), entry.CRD.Outline.Name); {
	case writer != nil:
		draft.SchemaFile = writer.Template
	case e.Cluster.Lenders[entry.CRD.Outline.Name] != "":
		draft.Schema += "the chart " + e.Cluster.Lenders[entry.CRD.Outline.Name]
	case entry.CRD.Assumed:
		draft.Schema += "the cluster, as given by --crds or --objects"
	case entry.CRD.Rebuilt:
		draft.Schema += "the cluster's OpenAPI document"
	default:
		draft.Schema += "the cluster"
	}
	stale := e.staleCRDOf(entry)
	switch {
	case stale == nil:
		return draft
	case e.crdJob != nil && entry.Waits > 0:
		return draft.excuse(finding.Note).
			hint("hook %s runs first and may update the CRD; --apply-crds checks against the chart's", e.crdJob.ID())
	}
	return draft.hint("the chart's crds/ has another form of this CRD, which Helm does not apply here; "+
		"apply it first: %s", e.applyCommand(stale))
}
