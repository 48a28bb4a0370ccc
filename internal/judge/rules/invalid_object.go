package rules

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

func invalidObject() rule {
	return rule{
		name:    "invalid-object",
		summary: "The server refuses a field of an object.",
		meaning: `The value breaks the validation of Kubernetes, or the schema or a CEL rule of a CRD. For a custom
resource the finding says whose CRD judged: Helm 3 keeps the one in the cluster, whatever crds/ holds.`,
		fix: `Mend the template or the value. If the CRD in the cluster is older than that of the chart, apply
that first; --apply-crds rehearses this.`,

		eachEntry: refusals(explainInvalid, refusal.Invalid, refusal.Other),
	}
}

func explainInvalid(e *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	says := func(words string) bool { return strings.Contains(fault.Message, words) }
	isService := entry.Resource.GroupResource() == corev1.Resource("services")
	switch {
	case entry.Resource == crd.Resource:
		return explainInvalidCRD(entry, fault, draft)
	case isService && says("already allocated"):
		if fault.Subject != "" {
			draft.Message += fmt.Sprintf(" (%s has it)", fault.Subject)
		}
		return draft.hint("choose another, or leave the field out to be given a free one")
	case isService && says("provided port is not in the valid range"):
		draft.Want = finding.WantsSetting
		return draft.hint("if the cluster has another range, pass --node-port-range")
	case isService && says("failed to allocate IP") && !e.Cluster.KnowsServiceRange:
		draft.Rule = notChecked().name
		draft.Message = fmt.Sprintf("%s: not checked: the cluster's Service address range is not known", draft.Object)
		return draft.excuse(finding.Note).hint("--service-cidr gives it")
	case isService && says("not configured"):
		draft.Want = finding.WantsSetting
		return draft.hint("if the cluster has both IP families, pass --service-cidr 10.96.0.0/12,fd00:10:96::/112")
	}
	// Server-side apply does not tell an integer from a number, and the two Helms should agree.
	if says("must be a number, not") && wantsInteger(e, entry, fault.Path) {
		draft.Message = strings.Replace(draft.Message, "must be a number, not", "must be an integer, not", 1)
	}
	if menders := mendersOf(entry); len(menders) > 0 {
		draft = draft.hint("%s was not asked, and would see the object first", some(menders, 2))
	}
	_, stated := fault.Path.Get(entry.Stated.Object)
	if entry.Before != nil && !stated && entry.Verb == render.VerbWrite {
		if _, live := fault.Path.Get(entry.Before.Object); live {
			draft = draft.hint("the chart does not set this field; it is in the live object: kubectl edit %s",
				kubectlName(entry.Stated))
		}
	}
	if entry.Before != nil && draft.Hint == "" && entry.CRD == nil && e.Terms.Deployer == "" {
		draft = draft.hint("Helm merges this with the live object and may keep the last release's values; "+
			"see helm get values %s",
			helmName(e))
	}
	return e.bySchema(entry, draft)
}

func explainInvalidCRD(entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	name := entry.Stated.GetName()
	switch {
	case strings.Contains(fault.Message, "storedVersions"):
		draft.Path = fieldpath.Keys("spec", "versions")
		storage, _ := apihelpers.GetCRDStorageVersion(fields.As[apiextensionsv1.CustomResourceDefinition](entry.Stated))
		return draft.hint("objects may still be stored at that version, so the server will not let it go. "+
			"Keep it with served: false and "+
			"storage: false for one release, rewrite every object, and then take it off the list:\n"+
			"kubectl get %[1]s -A -o json | kubectl replace -f -\n"+
			`kubectl patch crd %[1]s --subresource=status --type=merge -p '{"status":{"storedVersions":["%[2]s"]}}'`,
			name, storage)
	case crd.KeepsUnknownFields(entry.Before) && strings.Contains(fault.Message, "preserveUnknownFields"):
		return draft.hint("the flag is not the chart's: the cluster's CRD has had it since it was made as v1beta1. %s",
			leftoverHint(name))
	case strings.Contains(fault.Message, "preserveUnknownFields"):
		return draft.hint("remove it; x-kubernetes-preserve-unknown-fields: true in the schema keeps unknown fields")
	}
	return draft
}

func wantsInteger(e *inquiry, entry *evidence.Entry, path fieldpath.Path) bool {
	if entry.CRD == nil {
		return true // Kubernetes' own kinds have no fractions
	}
	schema := e.schemaOf(entry)
	for _, next := range path {
		if schema == nil {
			break
		}
		if property, declared := schema.Properties[next.Key]; declared {
			schema = &property
		} else {
			schema = cmp.Or(crd.Items(schema), crd.Values(schema))
		}
	}
	return schema != nil && schema.Type == "integer"
}
