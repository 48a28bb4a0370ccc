package sandbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/sandbox"
)

// denyInOwnName answers for each webhook by saying which it is, and fails for one that is named so.
func denyInOwnName(_ context.Context, webhook sandbox.Webhook, body []byte) ([]byte, error) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &review); err != nil || webhook.Name == "down.example.com" {
		return nil, errors.Join(err, errors.New("it is down"))
	}
	text := fmt.Sprintf("%s of %s at %s", webhook.Name, webhook.Configuration, *webhook.ClientConfig.URL)
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Result: &metav1.Status{Message: text},
	}
	return json.Marshal(review)
}

func configurationOf(kind, webhook, address, more string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration,
  metadata: {name: guard}, webhooks: [{name: %s, clientConfig: {url: %q}, %s
    sideEffects: None, admissionReviewVersions: [v1],
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}`,
		kind, webhook, address, more)
}

func TestReviewsGoToEgressAndConfigurationsStayAsStated(t *testing.T) {
	t.Parallel()
	c := start(t, sandbox.Options{Egress: denyInOwnName})
	settings := object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}`)
	wire := fmt.Sprintf("https://%s/", tripwire(t))
	// Each round must meet its own webhook at once, and nothing of the last.
	for round := range 10 {
		kind, name := []string{"Mutating", "Validating"}[round%2], fmt.Sprintf("r%d.example.com", round)
		address := wire + name
		stated := object(t, configurationOf(kind, name, address, ""))
		if round%3 == 0 {
			must(t, c.Seed(t.Context(), stated))
		} else {
			_, err := c.create(t, stated)
			must(t, err)
		}
		for range 2 {
			_, err := c.create(t, settings)
			wantError(t, err, name+" of guard at "+address)
			stored, err := c.get(t, stated)
			must(t, err)
			webhooks, _, _ := unstructured.NestedSlice(stored.Object, "webhooks")
			got, _, _ := unstructured.NestedString(webhooks[0].(map[string]any), "clientConfig", "url")
			if got != address {
				t.Fatalf("a client reads the URL %s, want %s", got, address)
			}
		}
		must(t, c.Reset(t.Context()))
		_, err := c.create(t, settings, metav1.DryRunAll)
		must(t, err)
	}

	for policy, want := range map[string]string{"Fail": "it is down", "Ignore": ""} {
		down := configurationOf("Validating", "down.example.com", wire, "failurePolicy: "+policy+",")
		must(t, c.Seed(t.Context(), object(t, down)))
		if _, err := c.create(t, settings, metav1.DryRunAll); want == "" {
			must(t, err)
		} else {
			wantError(t, err, want)
		}
	}
}

// The server reads its configurations by name, so a large one that sorts first gives the others time to change.
func TestAConfigurationThatChangesWhileTheServerReadsItIsInForce(t *testing.T) {
	t.Parallel()
	c := start(t, sandbox.Options{Egress: denyInOwnName})
	settings := object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}`)
	wire := fmt.Sprintf("https://%s/", tripwire(t))
	crowd := object(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: a-crowd}, webhooks: [`+strings.Repeat("{name: idle.example.com},", 200)+"]}")
	for round := range 200 {
		name := fmt.Sprintf("r%d.example.com", round)
		must(t, c.Seed(t.Context(), crowd, object(t, configurationOf("Validating", name, wire, ""))))
		_, err := c.create(t, settings)
		wantError(t, err, fmt.Sprintf(`%q denied the request: %[1]s of guard`, name))
	}
}

func TestEgressRefusesAllButReviews(t *testing.T) {
	t.Parallel()
	c := start(t, sandbox.Options{Egress: denyInOwnName})
	conversion := fmt.Sprintf(`strategy: Webhook,
  webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s/"}}`, tripwire(t))
	must(t, c.Seed(t.Context(), object(t, widgetCRD("9", conversion))))
	widget := object(t, `{apiVersion: example.com/v2, kind: Widget, metadata: {name: w, namespace: default}}`)
	must(t, c.Settle(t.Context(), widget.Resource))
	_, err := c.create(t, widget)
	wantError(t, err, "403 Forbidden")
}
