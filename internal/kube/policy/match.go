package policy

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// MayMatch reports whether a policy has a rule for some resource of an API group.
func MayMatch(policy *unstructured.Unstructured, group string) bool {
	var constraints admissionv1.MatchResources
	content, _, _ := unstructured.NestedMap(policy.Object, "spec", "matchConstraints")
	// The server refuses a policy that has the wrong types.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &constraints)
	return slices.ContainsFunc(constraints.ResourceRules, func(rule admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, group)
	})
}
