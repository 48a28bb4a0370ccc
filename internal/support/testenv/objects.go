package testenv

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Objects parses YAML documents for seeding. Each resource is guessed as its kind's plural.
func Objects(t testing.TB, documents ...string) []sandbox.Object {
	t.Helper()
	var objects []sandbox.Object
	for _, text := range documents {
		parsed := record.Documents(text)
		if len(parsed) == 0 {
			t.Fatalf("not a Kubernetes object:\n%s", text)
		}
		for _, document := range parsed {
			resource, _ := meta.UnsafeGuessKindToResource(document.Object.GroupVersionKind())
			objects = append(objects, sandbox.Object{Resource: resource.GroupResource(), Unstructured: document.Object})
		}
	}
	return objects
}
