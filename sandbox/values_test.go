package sandbox_test

import (
	"testing"

	"github.com/chartcheck/chartcheck/sandbox"
)

func TestSurroundingsChangeWithWhatBearsOnAWrite(t *testing.T) {
	c := start(t, sandbox.Options{})
	widget := object(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: team}}`)
	admission := func(kind string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: " + kind + ", metadata: {name: a}}"
	}
	const team = `{apiVersion: v1, kind: Namespace, metadata: {name: team}}`
	for _, step := range []struct {
		seeded  string
		changes bool
	}{
		{team, true}, {team, false}, {`{apiVersion: v1, kind: Namespace, metadata: {name: other}}`, false},
		{`{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {a: b}}}`, true},
		{widgetCRD("9", "strategy: None"), true}, {widgetCRD("8", "strategy: None"), true}, {configMap, false},
		{policy("ValidatingAdmissionPolicy", "v1", onConfigMaps, ""), true},
		{policy("MutatingAdmissionPolicy", "v1", onConfigMaps, ""), true},
		{admission("ValidatingAdmissionPolicyBinding"), true}, {admission("MutatingAdmissionPolicyBinding"), true},
		{admission("ValidatingWebhookConfiguration"), true}, {admission("MutatingWebhookConfiguration"), true},
	} {
		before, err := c.Surroundings(t.Context(), keyOf(widget))
		must(t, err)
		must(t, c.Seed(t.Context(), object(t, step.seeded)))
		must(t, c.Settle(t.Context(), widget.Resource))
		after, err := c.Surroundings(t.Context(), keyOf(widget))
		if must(t, err); (before != after) != step.changes {
			t.Errorf("after %s: changed is %t", step.seeded, before != after)
		}
	}
}
