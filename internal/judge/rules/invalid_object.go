package rules

import (
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func invalidObject() rule {
	return rule{eachStep: refusals(explainInvalid, refusal.Invalid, refusal.Other), Rule: finding.Rule{
		Name:    "invalid-object",
		Summary: "The server refuses a field of an object.",
		Meaning: `The value breaks the validation of Kubernetes, or the schema or a CEL rule of a CRD. For a custom
resource the finding says whose CRD judged: Helm 3 keeps the one in the cluster, whatever crds/ holds.`,
		Fix: `Mend the template or the value. If the CRD in the cluster is older than that of the chart, apply
that first; --apply-crds rehearses this.`,
	}}
}

func explainInvalid(d *deploy, step *gate.Step, fault refusal.Fault, draft Draft) Draft {
	says := func(words string) bool { return strings.Contains(fault.Message, words) }
	facts := d.Mirror.Facts()
	switch {
	case step.Resource == mirror.CRDs:
		return explainInvalidCRD(step, fault, draft)
	case step.Resource == mirror.Services && says("already allocated"):
		if holder := d.Mirror.AddressHolder(step.Stated); holder != nil {
			draft.Message += fmt.Sprintf(" (%s has it)", Identify(holder))
		}
		return draft.hint("choose another, or leave the field out to be given a free one")
	case step.Resource == mirror.Services && says("provided port is not in the valid range"):
		return draft.hint("if the cluster has another range, pass --node-port-range")
	case step.Resource == mirror.Services && says("failed to allocate IP") && (facts.ServiceCIDRsGuessed || len(facts.ServiceCIDRs) == 0):
		draft.Severity, draft.Rule = finding.Note, notChecked().Name
		draft.Message = fmt.Sprintf("%s: not checked: the cluster's Service address range is not known", draft.Object)
		return draft
	}
	// Server-side apply does not tell an integer from a number, and the two Helms should agree.
	if says("must be a number, not") && wantsInteger(step, fault.Path) {
		draft.Message = strings.Replace(draft.Message, "must be a number, not", "must be an integer, not", 1)
	}
	if len(step.Menders) > 0 {
		draft = draft.hint("mutating webhook %s was not called, and would see the object first", some(step.Menders, 2))
	}
	if _, stated := fault.Path.Get(step.Stated.Object); step.Before != nil && !stated && step.Verb == render.VerbWrite {
		if _, live := fault.Path.Get(step.Before.Object); live {
			draft = draft.hint("the chart does not set this field; it is in the live object: kubectl edit %s", kubectlName(step.Stated))
		}
	}
	if step.Before != nil && draft.Hint == "" && step.CRD == nil {
		draft = draft.hint("Helm merges this with the live object and may keep the last release's values; see helm get values %s -n %s",
			d.Options.Release, d.Options.StorageNamespace)
	}
	return d.bySchema(step, draft)
}

func explainInvalidCRD(step *gate.Step, fault refusal.Fault, draft Draft) Draft {
	name := step.Stated.GetName()
	switch {
	case strings.Contains(fault.Message, "storedVersions"):
		draft.Path = fieldpath.Keys("spec", "versions")
		return draft.hint("objects may still be stored at that version, so the server will not let it go. Keep it with served: false and "+
			"storage: false for one release, rewrite every object, and then take it off the list:\n"+
			"kubectl get %[1]s -A -o json | kubectl replace -f -\n"+
			`kubectl patch crd %[1]s --subresource=status --type=merge -p '{"status":{"storedVersions":["%[2]s"]}}'`, name, storageVersion(step.Stated))
	case KeepsUnknownFields(step.Before) && strings.Contains(fault.Message, "preserveUnknownFields"):
		return draft.hint("the flag is not the chart's: the cluster's CRD has had it since it was made as v1beta1. %s", leftoverHint(name))
	case strings.Contains(fault.Message, "preserveUnknownFields"):
		return draft.hint("remove it; x-kubernetes-preserve-unknown-fields: true in the schema keeps unknown fields")
	}
	return draft
}

func storageVersion(definition *unstructured.Unstructured) string {
	for _, version := range typed[apiextensionsv1.CustomResourceDefinition](definition).Spec.Versions {
		if version.Storage {
			return version.Name
		}
	}
	return ""
}

func wantsInteger(step *gate.Step, path fieldpath.Path) bool {
	if step.CRD == nil {
		return true // Kubernetes' own kinds have no fractions
	}
	full, _ := step.CRD.Full() // the server has read it
	schema := crd.Schema(full, step.Resource.Version)
	for _, next := range path {
		if schema == nil {
			break
		}
		if property, declared := schema.Properties[next.Key]; declared {
			schema = &property
		} else if schema.Items != nil {
			schema = schema.Items.Schema
		} else if schema.AdditionalProperties != nil {
			schema = schema.AdditionalProperties.Schema
		}
	}
	return schema != nil && schema.Type == "integer"
}
