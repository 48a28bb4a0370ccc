package crd_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets, shortNames: [w]},
  conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: s}}}},
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
   size: {type: integer, maximum: 9}, tier: {type: string, enum: [a, b]},
    free: {type: object, x-kubernetes-preserve-unknown-fields: true},
   parts: {type: array, items: {type: object, properties: {id: {type: string}}}}}}}}}}]}}`

// edited returns the widgets CRD after pairs of replacements in its text.
func edited(t *testing.T, edits ...string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(strings.NewReplacer(edits...).Replace(widgets)), &object.Object); err != nil {
		t.Fatal(err)
	}
	definition, err := crd.From(object)
	if err != nil {
		t.Fatal(err)
	}
	return definition
}

func TestConversion(t *testing.T) {
	definition := edited(t)
	object, err := crd.ToUnstructured(definition)
	if err != nil {
		t.Fatal(err)
	}
	again, err := crd.From(object)
	if err != nil || !reflect.DeepEqual(again, definition) || again.Spec.Names.ListKind != "WidgetList" {
		t.Errorf("got %v, %v", again, err)
	}
	object.SetAPIVersion("apiextensions.k8s.io/v1beta1")
	if _, err := crd.From(object); err == nil {
		t.Error("a v1beta1 CRD gave no error")
	}
	if crd.Schema(definition, "v1") == nil || crd.Schema(definition, "v2") != nil {
		t.Error("only v1 has a schema")
	}
}

func TestEstablished(t *testing.T) {
	original := edited(t)
	original.Status.StoredVersions = []string{"v0"}
	got := crd.Established(original)
	condition := apihelpers.FindCRDCondition(got, apiextensionsv1.Established)
	if !slices.Equal(got.Status.StoredVersions, []string{"v0", "v1"}) || got.Status.AcceptedNames.Kind != "Widget" ||
		condition.Status != apiextensionsv1.ConditionTrue || condition.LastTransitionTime.Year() >= time.Now().Year() ||
		original.Status.Conditions != nil {
		t.Errorf("got %+v", got.Status)
	}
}

func TestResources(t *testing.T) {
	var got []string
	definition := edited(t, "{name: v1,", "{name: v0}, {name: v1, subresources: {status: {}, scale: {}},")
	for _, list := range crd.Resources(definition) {
		for _, resource := range list.APIResources {
			got = append(got, list.GroupVersion+" "+resource.Name+" "+resource.Kind)
		}
	}
	want := []string{
		"example.com/v1 widgets Widget", "example.com/v1 widgets/status Widget", "example.com/v1 widgets/scale Scale",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDifferencesAndBreaks(t *testing.T) {
	for _, c := range []struct{ old, new, differences, breaks string }{
		{"maximum: 9", "maximum: 9, description: a, title: b, example: 1", "", ""},
		{"service: {name: s}", "caBundle: eA==, service: {name: s, port: 443}", "", ""},
		{"[a, b]", "[b, a]", "", ""},
		{"size:", "quota:", "adds spec.quota (v1); removes spec.size (v1)", "spec.size is removed"},
		{"id: {type: string}", "id: {type: integer}",
			"changes type of spec.parts[*].id (v1)", "spec.parts[*].id changes type from string to integer"},
		{"type: integer", "type: number", "changes type of spec.size (v1)", ""},
		{"maximum: 9", "maximum: 5", "changes maximum of spec.size (v1)", "spec.size now has the maximum 5"},
		{"maximum: 9", "maximum: 10", "changes maximum of spec.size (v1)", ""},
		{"[a, b]", "[a, c], pattern: x",
			"changes pattern, enum of spec.tier (v1)", `spec.tier no longer allows "b"; spec.tier must now match x`},
		{"properties: {id:", "required: [id], properties: {id:",
			"changes required of spec.parts[*] (v1)", "spec.parts[*].id is now required"},
		{"properties: {id: {", "required: [id], properties: {id: {default: a, ",
			"changes required of spec.parts[*] (v1); changes default of spec.parts[*].id (v1)", ""},
		{"maximum: 9", "maximum: 9, x-kubernetes-validations: [{rule: self > 1}]",
			"changes x-kubernetes-validations of spec.size (v1)", "spec.size has the new rule self > 1"},
		{", x-kubernetes-preserve-unknown-fields: true", "",
			"changes x-kubernetes-preserve-unknown-fields of spec.free (v1)",
			"spec.free now has its unknown fields pruned"},
		{"name: v1", "name: v2", "adds version v2; removes version v1", "version v1 is removed"},
		{"served: true", "served: false", "stops serving version v1", "version v1 is no longer served"},
		{"served: true", "served: true, subresources: {status: {}}", "changes subresources (v1)", ""},
		{"[w]", "[x]", "changes spec.names.shortNames", ""},
	} {
		before, after := edited(t), edited(t, c.old, c.new)
		var breaks []string
		for _, found := range crd.Breaking(before, after) {
			breaks = append(breaks, found.Text)
		}
		got := strings.Join(crd.Differences(before, after), "; ")
		if got != c.differences || strings.Join(breaks, "; ") != c.breaks {
			t.Errorf("%s: got %q and %q", c.new, got, breaks)
		}
	}
}

func TestLeftovers(t *testing.T) {
	old := edited(t, "scope:", "preserveUnknownFields: true, scope:", "type: integer,", "")
	want := []string{
		"spec.preserveUnknownFields is true",
		"the schema of v1 is not structural: properties[spec].properties[size].type: " +
			"Required value: must not be empty for specified object fields",
	}
	if got := crd.Leftovers(old); !slices.Equal(got, want) || crd.Leftovers(edited(t)) != nil {
		t.Errorf("got %q", got)
	}
	got := crd.Differences(old, edited(t))
	if !slices.Contains(got, "spec.preserveUnknownFields is true on the cluster") {
		t.Errorf("got %q", got)
	}
	if got := crd.Breaking(old, edited(t)); got[0].Text != "unknown fields are now pruned" {
		t.Errorf("got %q", got)
	}
}

func TestCompatible(t *testing.T) {
	for _, c := range []struct {
		edits []string
		want  bool
	}{
		{nil, true},
		{[]string{"example.com", "example.org"}, true},
		{[]string{"idget", "adget", "[w]", "[g]"}, true},
		{[]string{"idget", "adget"}, false},
		{[]string{"idget", "adget", "[w]", "[widget]"}, false},
		{[]string{"widgets", "gadgets", "[w]", "[g], singular: gadget"}, false},
	} {
		if got := crd.Compatible(edited(t), edited(t, c.edits...)); got != c.want {
			t.Errorf("%q: got %t", c.edits, got)
		}
	}
}
