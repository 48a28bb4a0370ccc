package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/render"
)

func crdLeftovers() rule {
	return rule{
		name:    "crd-leftovers",
		summary: "A CRD keeps preserveUnknownFields or a non-structural schema from v1beta1.",
		meaning: `A CRD that was made as v1beta1 keeps spec.preserveUnknownFields: true until something clears it, and
a v1 manifest that leaves the field out does not. Nothing is pruned, kubectl explain is empty,
defaults are refused, and the CRD cannot be copied to another cluster.`,
		fix: `Give it a structural schema and set the flag to false; --fix-dir writes that. Fields that the schema
lacks are dropped from then on, so look at the existing objects first.`,

		check: checkLeftovers,
	}
}

func leftoverHint(name string) string {
	return "Once its schema is structural, clear the flag (--fix-dir writes and tries both):\n" +
		"kubectl patch crd " + name + ` --type=merge -p '{"spec":{"preserveUnknownFields":false}}'`
}

func checkLeftovers(e *inquiry) (drafts []Draft) {
	for _, shipped := range e.CRDs {
		if len(shipped.Leftovers) > 0 && e.Output.Error == "" && shipped.Outcome != evidence.Refused {
			drafts = append(drafts, leftovers(shipped.Object, shipped.Leftovers, "after this deploy"))
		}
	}
	return drafts
}

// Leftovers is the finding for a CRD of the cluster that no chart is being checked for.
func Leftovers(definition *unstructured.Unstructured, kept []string) Draft {
	return leftovers(&render.Object{Stated: definition}, kept, "in the cluster")
}

func leftovers(object *render.Object, kept []string, when string) Draft {
	draft := about(finding.Warning, object, atName(), "%s, %s", when, strings.Join(kept, ", and "))
	draft.Rule, draft.Field = "crd-leftovers", ""
	return draft.hint("this is left from v1beta1: nothing is pruned, "+
		"kubectl explain is empty and defaults are refused. %s", leftoverHint(object.Stated.GetName()))
}
