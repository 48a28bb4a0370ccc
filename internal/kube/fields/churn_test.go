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
	at := func(version, word string) *unstructured.Unstructured {
		return yamldoc.Objects(fmt.Sprintf(`kind: Deployment
metadata: {name: web, labels: {helm.sh/chart: %s, app.kubernetes.io/version: %[1]s, tier: %[1]s}}
spec:
  selector: {matchLabels: {version: %[1]s}}
  template: {metadata: {annotations: {checksum/config: %[2]s, verify-checksums: %[3]s}, labels: {version: %[3]s}}}`,
			version, strings.Repeat(version[:1], 8)+"ab", word))[0]
	}
	before := at("1.0.0", "blue")
	calm, count := fields.WithoutChurn(before, at("2.0.0", "green"))
	var changed []string
	for line := range strings.Lines(fields.Diff(calm, at("2.0.0", "green"), strings.Clone)) {
		if strings.HasPrefix(line, "+ ") {
			changed = append(changed, strings.TrimSpace(line[1:]))
		}
	}
	const want = "tier: 2.0.0, version: 2.0.0, verify-checksums: green, version: green"
	if got := strings.Join(changed, ", "); count != 3 || got != want {
		t.Errorf("%d are churn, and the diff has %s", count, got)
	}
	if !fields.Equal(before, at("1.0.0", "blue")) {
		t.Error("the old object was changed")
	}
}
