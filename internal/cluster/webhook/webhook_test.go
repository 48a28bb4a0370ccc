package webhook_test

import (
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/admission"

	"github.com/chartcheck/chartcheck/internal/cluster/webhook"
)

func parse(t *testing.T, document string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+document+"}"), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestHooks(t *testing.T) {
	hooks, err := webhook.Hooks(parse(t, `kind: MutatingWebhookConfiguration, metadata: {name: c}, webhooks: [
  {name: a, failurePolicy: Ignore}, {name: b, clientConfig: {service: {namespace: demo, name: s}}}]`))
	if err != nil {
		t.Fatal(err)
	}
	if a, b := hooks[0], hooks[1]; a.FailClosed || a.Service != nil || !b.FailClosed || !b.Mutating || b.Index != 1 ||
		b.Name != "b" || b.Configuration != "c" || b.Service.String() != "demo/s" {
		t.Errorf("got %+v and %+v", a, b)
	}
	for _, bad := range []string{
		"kind: Pod",
		"kind: ValidatingWebhookConfiguration, webhooks: 1",
		"kind: ValidatingWebhookConfiguration, webhooks: [{objectSelector: {matchExpressions: [{operator: Near}]}}]",
	} {
		if _, err := webhook.Hooks(parse(t, bad)); err == nil {
			t.Errorf("%s gave no error", bad)
		}
	}
}

func TestMatches(t *testing.T) {
	const (
		all       = `rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}], `
		otherV    = `rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v2], resources: [pods]}], `
		pod       = "apiVersion: v1, kind: Pod, metadata: {name: a, namespace: demo, labels: {app: web}}"
		namespace = "apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: red}}"
		node      = "apiVersion: v1, kind: Node, metadata: {name: a}"
	)
	condition := func(expression string) string {
		return all + `matchConditions: [{name: c, expression: "` + expression + `"}]`
	}
	for _, c := range []struct {
		hook, object     string
		matches, certain bool
	}{
		{all, pod, true, true},
		{strings.Replace(all, `"*"`, "UPDATE", 1), pod, false, true},
		{strings.Replace(all, "}", ", scope: Cluster}", 1), pod, false, true},
		{otherV, pod, true, false},
		{otherV + "matchPolicy: Exact", pod, false, true},
		{all + "namespaceSelector: {matchLabels: {team: blue, kubernetes.io/metadata.name: demo}}", pod, true, true},
		{all + "namespaceSelector: {matchLabels: {team: red}}", pod, false, true},
		{all + "namespaceSelector: {matchLabels: {team: red}}", namespace, true, true},
		{all + "namespaceSelector: {matchLabels: {team: red}}", node, true, true},
		{all + "objectSelector: {matchLabels: {app: api}}", pod, false, true},
		{all, "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy", false, true},
		{condition("object.metadata.name == 'a' && oldObject == null && request.userInfo.username == 'dev'"),
			pod, true, true},
		{condition("request.namespace != 'demo'"), pod, false, true},
		{condition("object.spec.missing"), pod, true, false},
		{condition("authorizer.path('/').check('get').allowed()"), pod, true, false},
	} {
		hooks, err := webhook.Hooks(parse(t, "kind: ValidatingWebhookConfiguration, webhooks: [{"+c.hook+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		object := parse(t, c.object)
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		request := webhook.Request{
			Operation: admission.Create, Resource: resource, Object: object,
			NamespaceLabels: map[string]string{"team": "blue"}, User: authenticationv1.UserInfo{Username: "dev"},
		}
		if matches, certain := hooks[0].Matches(t.Context(), request); matches != c.matches || certain != c.certain {
			t.Errorf("%s on %s: got %t, certain %t", c.hook, c.object, matches, certain)
		}
	}
}

func TestDeleteIsSelectedByTheOldObject(t *testing.T) {
	hooks, err := webhook.Hooks(parse(t,
		`kind: ValidatingWebhookConfiguration, webhooks: [{objectSelector: {matchLabels: {app: web}},
  rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}],
  matchConditions: [{expression: object == null}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	old := parse(t, "apiVersion: v1, kind: Pod, metadata: {namespace: demo, labels: {app: web}}")
	resource, _ := meta.UnsafeGuessKindToResource(old.GroupVersionKind())
	deletion := webhook.Request{Operation: admission.Delete, Resource: resource, OldObject: old}
	if matches, certain := hooks[0].Matches(t.Context(), deletion); !matches || !certain {
		t.Errorf("got %t, certain %t", matches, certain)
	}
}
