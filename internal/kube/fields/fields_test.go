package fields_test

import (
	"fmt"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

const (
	pod         = "apiVersion: v1, kind: Pod, "
	service     = "apiVersion: v1, kind: Service, "
	secret      = "apiVersion: v1, kind: Secret, "
	configMap   = "apiVersion: v1, kind: ConfigMap, "
	statefulSet = "apiVersion: apps/v1, kind: StatefulSet, "
	widget      = "apiVersion: example.com/v1, kind: Widget, "
	definition  = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, "
)

func parse(t *testing.T, content string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+content+"}"), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func widgetSchema(t *testing.T) *apiextensionsv1.JSONSchemaProps {
	t.Helper()
	var schema apiextensionsv1.JSONSchemaProps
	if err := yaml.Unmarshal([]byte(`{properties: {spec: {properties: {size: {}, free: {type: object},
  open: {x-kubernetes-preserve-unknown-fields: true, properties: {inner: {properties: {a: {}}}}},
  byName: {additionalProperties: {properties: {a: {}}}},
  parts: {items: {properties: {count: {}}}}}}}}`), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestUndeclared(t *testing.T) {
	for object, want := range map[string]string{
		pod + "spec: {containers: [{imag: a, resources: {limits: {cpu: 1}}}], nul: null}": "[spec.containers[0].imag]",
		service + "sepc: {}, status: {newer: 1}":                                          "[sepc]",
		widget + "metadata: {lables: {}}, spec: {any: 1}":                                 "[metadata.lables]",
	} {
		if got := fmt.Sprint(fields.Undeclared(parse(t, object))); got != want {
			t.Errorf("%s: got %s", object, got)
		}
	}
}

func TestSiblings(t *testing.T) {
	for _, c := range []struct {
		object, field, want string
		schema              *apiextensionsv1.JSONSchemaProps
	}{
		{pod, "spec.containers[0].imag", "image", nil},
		{pod, "spec.volumes[0].secrte", "secret", nil},
		{definition, "spec.versions[0].schema.openAPIV3Schema.items.typ", "type", nil},
		{"apiVersion: apiregistration.k8s.io/v1, kind: APIService", "spec.grop", "group", nil},
		{widget, "metadata.lables", "labels", nil},
		{widget, "metadata.lables", "labels", widgetSchema(t)},
		{widget, "spec.parts[0].cont", "count", widgetSchema(t)},
	} {
		got := fields.Siblings(parse(t, c.object), fieldpath.Resolve(nil, c.field), c.schema)
		if !slices.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q among them", c.field, got, c.want)
		}
	}
}

func TestElsewhere(t *testing.T) {
	object := parse(t, pod+"metadata: {name: a}, spec: {containers: [{name: a, ports: [{}]}]}")
	for field, want := range map[string]string{
		"spec.containers[0].nodeSelector":      "spec.nodeSelector",
		"spec.containers[0].ports[0].volumes":  "spec.volumes",
		"spec.volumeMounts":                    "spec.containers[0].volumeMounts",
		"spec.containerPort":                   "spec.containers[0].ports[0].containerPort",
		"spec.containers[0].runAsUser":         "spec.containers[0].securityContext.runAsUser",
		"labels":                               "metadata.labels",
		"spec.containers[0].resources.name":    "spec.containers[0].resources.claims[0].name",
		"spec.containers[0].somethingElseHere": "",
	} {
		got, found := fields.Elsewhere(object, fieldpath.Resolve(object.Object, field), nil)
		if got.String() != want || found != (want != "") {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	object := parse(t, widget+`metadata: {name: a}, spec: {size: 1, quota: {a: 1}, unset: null, free: {a: 1},
  open: {any: 1, inner: {b: 1}}, byName: {k: {a: 1, b: 2}}, parts: [{count: 1}, {cont: 1}]}`)
	got := fmt.Sprint(fields.Unknown(object, widgetSchema(t)))
	if want := "[spec.byName.k.b spec.open.inner.b spec.parts[1].cont spec.quota]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistyped(t *testing.T) {
	for object, want := range map[string]string{
		pod + "spec: {priority: 3000000000, nodeName: null, other: 1}": "[{spec.priority " +
			"must be an integer that fits in 32 bits}]",
		pod + "metadata: {creationTimestamp: today}": "[{metadata.creationTimestamp " +
			"must be a time such as 2006-01-02T15:04:05Z}]",
		service + "spec: {ports: [{targetPort: [1]}, http]}": "[{spec.ports[0].targetPort " +
			"must be an integer or a string, not a list} {spec.ports[1] must be an object, not a string}]",
		widget + "spec: 1": "[]",
		definition + "spec: {versions: [{schema: {openAPIV3Schema: {additionalProperties: true, " +
			"default: {a: 1}, items: {type: 1}}}}]}": "[{spec.versions[0].schema.openAPIV3Schema.items.type " +
			"must be a string, not an integer}]",
	} {
		if got := fmt.Sprint(fields.Mistyped(parse(t, object))); got != want {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}

func TestDepth(t *testing.T) {
	if got := fields.Depth(parse(t, "a: 1, b: [{c: {}}]").Object); got != 4 || fields.Depth("a") != 0 {
		t.Errorf("got %d", got)
	}
}

func TestDuplicates(t *testing.T) {
	for document, want := range map[string]string{
		"a: 1\nb: 2\n'a': 3\na: 4":                "[a]",
		"a: [{}, {b: 1, b: 2}]":                   "[a[1].b]",
		"a: {x: 1}\na: {z: 1}":                    "[a]",
		"a: {x: 1, x: 2}\na: 1":                   "[a]",
		"a: 1\na: 1":                              "[]",
		"a:\na: {x: 1}\na: {x: 1, z: 2}":          "[]",
		"a: &a {x: 1}\nb: {<<: *a, <<: *a, x: 2}": "[]",
		"a: [": "[]",
		"":     "[]",
	} {
		if got := fmt.Sprint(fields.Duplicates(document)); got != want {
			t.Errorf("%q: got %s, want %s", document, got, want)
		}
	}
}

func FuzzDuplicates(f *testing.F) {
	f.Add("a: &a {x: [1, {b: 1, b: 2}]}\nb: {<<: *a}\na: *a")
	f.Add("? [a]\n: &b [*b]\nc: *b\nc: !!binary x")
	f.Fuzz(func(t *testing.T, document string) {
		for _, path := range fields.Duplicates(document) {
			if len(path) == 0 || path[len(path)-1].IsIndex {
				t.Errorf("%v is no map key", path)
			}
		}
	})
}
