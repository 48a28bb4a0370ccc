package policy

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// MayMatch reports whether a policy, or a webhook configuration, has a rule for some resource of an API group.
func MayMatch(object *unstructured.Unstructured, group string) bool {
	return sets.New(Groups(object)...).HasAny("*", group)
}

// Groups are the API groups in the rules of a policy, or of a webhook configuration. "*" stands for all.
func Groups(object *unstructured.Unstructured) (groups []string) {
	var typed struct {
		Spec struct {
			MatchConstraints admissionv1.MatchResources `json:"matchConstraints"`
		} `json:"spec"`
		Webhooks []admissionv1.ValidatingWebhook `json:"webhooks"`
	}
	// The server refuses one that has the wrong types.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
	for _, rule := range typed.Spec.MatchConstraints.ResourceRules {
		groups = append(groups, rule.APIGroups...)
	}
	for _, webhook := range typed.Webhooks {
		for _, rule := range webhook.Rules {
			groups = append(groups, rule.APIGroups...)
		}
	}
	return groups
}

// ReadsOthers is true of a policy, or a webhook configuration, whose expressions may go by parameters or by roles.
func ReadsOthers(object *unstructured.Unstructured) bool {
	_, takesParams := ParamKind(object)
	return takesParams || strings.Contains(fmt.Sprint(object.Object["spec"], object.Object["webhooks"]), "authorizer")
}
