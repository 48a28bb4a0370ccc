package testenv

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Objects parses YAML documents for seeding. Each resource is guessed as its kind's plural.
func Objects(t testing.TB, documents ...string) []sandbox.Object {
	t.Helper()
	var objects []sandbox.Object
	for _, text := range documents {
		parsed := yamldoc.Objects(text)
		if len(parsed) == 0 {
			t.Fatalf("not a Kubernetes object:\n%s", text)
		}
		for _, object := range parsed {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			objects = append(objects, sandbox.Object{Resource: resource.GroupResource(), Unstructured: object})
		}
	}
	return objects
}
