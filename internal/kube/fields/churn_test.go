package fields_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

func TestWithoutChurn(t *testing.T) {
	at := func(version string) *unstructured.Unstructured {
		return yamldoc.Objects(fmt.Sprintf(`kind: Deployment
metadata: {name: web, labels: {helm.sh/chart: %s, app.kubernetes.io/version: %[1]s, tier: %[1]s}}
spec:
  selector: {matchLabels: {version: %[1]s}}
  template: {metadata: {annotations: {checksum/config: %[1]s}}}`, version))[0]
	}
	before := at("old")
	calm, count := fields.WithoutChurn(before, at("new"))
	var changed []string
	for line := range strings.Lines(fields.Diff(calm, at("new"), strings.Clone)) {
		if strings.HasPrefix(line, "+ ") {
			changed = append(changed, strings.TrimSpace(line[1:]))
		}
	}
	if got := strings.Join(changed, ", "); count != 3 || got != "tier: new, version: new" {
		t.Errorf("%d are churn, and the diff has %s", count, got)
	}
	if !fields.Equal(before, at("old")) {
		t.Error("the old object was changed")
	}
}
