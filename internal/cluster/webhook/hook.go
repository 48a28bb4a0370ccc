// Package webhook works out which admission webhooks would see a write. It never calls one.
package webhook

import (
	"fmt"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"
)

// Hook is one webhook of a configuration. Get one from Hooks.
type Hook struct {
	Name, Configuration string
	// FailClosed means that a write fails when the webhook cannot be reached.
	Mutating, FailClosed bool
	// Service is nil for a webhook that has a URL.
	Service *types.NamespacedName
	// Index is the webhook's place in the configuration.
	Index int

	rules               []admissionv1.RuleWithOperations
	equivalent          bool
	namespaces, objects labels.Selector
	// conditions is nil when there are none.
	conditions func() matchconditions.Matcher
}

// IsConfiguration is true of the mutating and the validating kind.
func IsConfiguration(resource schema.GroupResource) bool {
	return resource.Group == admissionv1.GroupName && strings.HasSuffix(resource.Resource, "webhookconfigurations")
}

// Hooks reads a MutatingWebhookConfiguration or a ValidatingWebhookConfiguration.
func Hooks(configuration *unstructured.Unstructured) ([]*Hook, error) {
	kind, name := configuration.GetKind(), configuration.GetName()
	mutating := kind == "MutatingWebhookConfiguration"
	if !mutating && kind != "ValidatingWebhookConfiguration" {
		return nil, fmt.Errorf("%s %s is not a webhook configuration", kind, name)
	}
	// The two kinds agree in every field that matters here.
	var typed admissionv1.ValidatingWebhookConfiguration
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(configuration.Object, &typed); err != nil {
		return nil, fmt.Errorf("read %s %s: %w", kind, name, err)
	}
	hooks := make([]*Hook, len(typed.Webhooks))
	for i, webhook := range typed.Webhooks {
		hook, err := newHook(webhook)
		if err != nil {
			return nil, fmt.Errorf("read webhook %s of %s %s: %w", webhook.Name, kind, name, err)
		}
		hook.Configuration, hook.Mutating, hook.Index = name, mutating, i
		hooks[i] = hook
	}
	return hooks, nil
}

func newHook(webhook admissionv1.ValidatingWebhook) (hook *Hook, err error) {
	hook = &Hook{
		Name:       webhook.Name,
		FailClosed: ptr.Deref(webhook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail,
		rules:      webhook.Rules,
		equivalent: ptr.Deref(webhook.MatchPolicy, admissionv1.Equivalent) == admissionv1.Equivalent,
	}
	if service := webhook.ClientConfig.Service; service != nil {
		hook.Service = &types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	}
	if hook.namespaces, err = selector(webhook.NamespaceSelector); err != nil {
		return nil, fmt.Errorf("namespaceSelector: %w", err)
	}
	if hook.objects, err = selector(webhook.ObjectSelector); err != nil {
		return nil, fmt.Errorf("objectSelector: %w", err)
	}
	if len(webhook.MatchConditions) > 0 {
		hook.conditions = sync.OnceValue(func() matchconditions.Matcher { return compile(webhook) })
	}
	return hook, nil
}

func selector(stated *metav1.LabelSelector) (labels.Selector, error) {
	if stated == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(stated)
}

// compile declares no authorizer, so a condition that asks the target's fails, and stays undecided.
func compile(webhook admissionv1.ValidatingWebhook) matchconditions.Matcher {
	expressions := make([]cel.ExpressionAccessor, len(webhook.MatchConditions))
	for i, condition := range webhook.MatchConditions {
		expressions[i] = (*matchconditions.MatchCondition)(&condition)
	}
	compiler := cel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	evaluator := compiler.CompileCondition(expressions, cel.OptionalVariableDeclarations{},
		environment.StoredExpressions)
	return matchconditions.NewMatcher(evaluator, ptr.To(admissionv1.Fail), "webhook", "admit", webhook.Name)
}
