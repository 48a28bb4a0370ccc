package rules

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

func unknownField() rule {
	return rule{eachStep: checkUnknownFields, Rule: finding.Rule{
		Name:    "unknown-field",
		Summary: "An object has a field that its kind does not.",
		Meaning: `With Helm 3 the server drops the field and the deploy succeeds, so this is a warning. With the
server-side apply of Helm 4 it is an error. The field may be misspelt, wrongly indented, newer than
the cluster, or missing from an old CRD that Helm has not updated.`,
		Fix: `Correct or remove the field, or apply the newer CRD first.`,
	}}
}

func checkUnknownFields(d *deploy, step *gate.Step) []Draft {
	drafts := refusals(func(d *deploy, step *gate.Step, fault refusal.Fault, draft Draft) Draft {
		return d.suggestField(step, fault.Path, draft)
	}, refusal.UnknownField)(d, step)
	if d.refusedKinds.Has(step.Stated.GroupVersionKind().GroupKind()) || step.Kept {
		return drafts
	}
	for _, path := range step.Dropped {
		draft := about(finding.Warning, step.Object, path, "%s is not a field of %s, and the server drops it", path, step.Stated.GetKind())
		if value, stated := path.Get(step.Stated.Object); stated && value == nil {
			draft.Severity = finding.Note
		}
		draft.Detail = fmt.Sprintf("unknown field %q", path.String())
		drafts = append(drafts, d.suggestField(step, path, draft))
	}
	for _, path := range step.Pruned {
		stored := step.CRD.Resource().Version
		drafts = append(drafts, d.bySchema(step, about(finding.Warning, step.Object, path, "%s is dropped, as objects are stored at %s, which lacks it", path, stored).
			hint("add it to the schema of %s, or make %s the storage version", stored, step.Resource.Version)))
	}
	for _, path := range step.TooNew {
		severity, outcome := finding.Warning, "the server drops it"
		if d.Run.ServerSide {
			severity, outcome = finding.Error, "server-side apply refuses it"
		}
		draft := about(severity, step.Object, path, "%s is newer than Kubernetes 1.%d, and %s", path, d.Mirror.Sandbox.Minor(), outcome)
		draft.OnKey = true
		drafts = append(drafts, draft.hint("remove it, or render it only on newer clusters with semverCompare and .Capabilities.KubeVersion"))
	}
	return drafts
}

func (d *deploy) suggestField(step *gate.Step, path fieldpath.Path, draft Draft) Draft {
	draft.OnKey = true
	if len(path) == 0 || d.staleCRDOf(step) != nil && d.chartSchemaHas(step, path) {
		return d.bySchema(step, draft)
	}
	var schema *apiextensionsv1.JSONSchemaProps
	if step.CRD != nil {
		full, _ := step.CRD.Full() // the server has read it
		schema = crd.Schema(full, step.Resource.Version)
	}
	key := path[len(path)-1].Key
	if closest, found := suggest.Closest(key, fields.Siblings(step.Stated, path, schema)); found && closest != key {
		draft = draft.hint("did you mean %s?", closest)
	} else if elsewhere, found := fields.Elsewhere(step.Stated, path, schema); found {
		draft = draft.hint("did you mean %s? Check the indentation", elsewhere)
	}
	return d.bySchema(step, draft)
}

func (d *deploy) chartSchemaHas(step *gate.Step, path fieldpath.Path) bool {
	stated, _ := crd.From(d.staleCRDOf(step).Object.Stated)
	schema := crd.Schema(stated, step.Resource.Version)
	return schema != nil && slices.Contains(fields.Siblings(step.Stated, path, schema), path[len(path)-1].Key)
}
