package sandbox_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

func (c cluster) definitions(t *testing.T) map[string]any {
	client := discovery.NewDiscoveryClientForConfigOrDie(c.Config()).RESTClient()
	text, err := client.Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(t.Context())
	must(t, err)
	var document struct{ Definitions map[string]any }
	must(t, json.Unmarshal(text, &document))
	return document.Definitions
}

func (c cluster) apiServices(t *testing.T) (names []string) {
	resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	list, err := c.client.Resource(resource).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, service := range list.Items {
		names = append(names, service.GetName())
	}
	return names
}

func TestTheQuickStartServesWhatTheFullOneDoes(t *testing.T) {
	quick, full := start(t, sandbox.Options{}), start(t, sandbox.Options{OpenAPI: true})
	if got, want := quick.apiServices(t), full.apiServices(t); !slices.Equal(got, want) {
		t.Errorf("got the APIServices %v, want %v", got, want)
	}
	const widget = "com.example.v1.Widget"
	if quick.definitions(t)[widget] != nil {
		t.Errorf("%s is defined before its CRD", widget)
	}
	definition := object(t, widgetCRD("9", "strategy: None"))
	must(t, quick.Seed(t.Context(), definition))
	must(t, full.Seed(t.Context(), definition))
	got, want := quick.definitions(t), full.definitions(t)
	for ; want[widget] == nil; want = full.definitions(t) {
		time.Sleep(50 * time.Millisecond)
	}
	for name := range want {
		if !reflect.DeepEqual(got[name], want[name]) {
			t.Errorf("%s:\n got %.300s\nwant %.300s", name, fmt.Sprint(got[name]), fmt.Sprint(want[name]))
		}
	}
}

func TestAMutatingPolicyKnowsEachSchemaAtOnce(t *testing.T) {
	c := start(t, sandbox.Options{})
	must(t, c.Seed(t.Context(), testenv.Objects(t, policy("MutatingAdmissionPolicy", "v1", `reinvocationPolicy: Never,
  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE],
    resources: [widgets]}]},
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{size: 7}}"}}]`,
		""))...))
	// This client does not try again.
	config := rest.CopyConfig(c.Config())
	config.WrapTransport = nil
	c.client = dynamic.NewForConfigOrDie(config)
	widget := object(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: default}}`)
	for _, field := range []string{"size", "other", "size"} {
		text := strings.ReplaceAll(widgetCRD("9", "strategy: None"), "size:", field+":")
		must(t, c.Seed(t.Context(), object(t, text)))
		must(t, c.Settle(t.Context(), widget.Resource))
		stored, err := c.create(t, widget, metav1.DryRunAll)
		if field != "size" {
			wantError(t, err, "field not declared in schema")
			continue
		}
		must(t, err)
		if size, _, _ := unstructured.NestedInt64(stored.Object, "spec", "size"); size != 7 {
			t.Errorf("got %v, want the size 7", stored)
		}
	}
}

func TestACRDIsEstablishedAsItIsCreated(t *testing.T) {
	c := start(t, sandbox.Options{EstablishCRDs: true})
	answer, err := c.create(t, object(t, widgetCRD("9", "strategy: None")))
	must(t, err)
	stored, err := crd.From(answer)
	must(t, err)
	if !apihelpers.IsCRDConditionTrue(stored, apiextensionsv1.Established) ||
		!equality.Semantic.DeepEqual(stored.Status, crd.Established(stored).Status) {
		t.Errorf("got %+v, want it established", stored.Status)
	}
}
