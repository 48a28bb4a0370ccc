package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// cluster is a sandbox with short ways to use it.
type cluster struct {
	*sandbox.Sandbox
	client dynamic.Interface
}

func start(t *testing.T, options sandbox.Options) cluster {
	t.Helper()
	s := testenv.Sandbox(t, options)
	return cluster{s, dynamic.NewForConfigOrDie(s.Config())}
}

// onBothEnds runs the test on the oldest and the newest minor that the embedded server acts as.
func onBothEnds(t *testing.T, test func(*testing.T, cluster)) {
	oldest, newest := sandbox.EmbeddedMinors()
	for _, minor := range []int{oldest, newest} {
		t.Run(fmt.Sprintf("1.%d", minor), func(t *testing.T) {
			options := sandbox.Options{Minor: minor}
			if minor < mutatingPolicyMinor {
				options.Flags = map[string]string{
					"runtime-config": "admissionregistration.k8s.io/v1beta1=true",
					"feature-gates":  "MutatingAdmissionPolicy=true",
					// The admission plugin reads policies at v1, which that minor would not serve.
					"emulation-forward-compatible": "true",
				}
			}
			test(t, start(t, options))
		})
	}
}

// mutatingPolicyMinor is the first that serves MutatingAdmissionPolicy by default, as v1.
const mutatingPolicyMinor = 36

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func object(t *testing.T, text string) sandbox.Object {
	t.Helper()
	return testenv.Objects(t, text)[0]
}

func keyOf(o sandbox.Object) sandbox.Key {
	return sandbox.Key{Resource: o.Resource, Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (c cluster) api(o sandbox.Object) dynamic.ResourceInterface {
	return c.client.Resource(o.Resource.WithVersion(o.GroupVersionKind().Version)).Namespace(o.GetNamespace())
}

func (c cluster) get(t *testing.T, o sandbox.Object) (*unstructured.Unstructured, error) {
	return c.api(o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
}

func (c cluster) create(t *testing.T, o sandbox.Object, dryRun ...string) (*unstructured.Unstructured, error) {
	return c.api(o).Create(t.Context(), o.Unstructured, metav1.CreateOptions{DryRun: dryRun})
}

// widgetCRD is an established CRD whose spec.size has the given maximum.
func widgetCRD(maximum, conversion string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced,
    names: &names {plural: widgets, singular: widget, kind: Widget, listKind: WidgetList},
    conversion: {` + conversion + `}, versions: [
      {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, properties: {
        spec: {type: object, properties: {size: {type: integer, maximum: ` + maximum + `}}}}}}},
      {name: v2, served: true, storage: false, schema: *schema}]},
  status: {acceptedNames: *names, storedVersions: [v0, v1], conditions: [
    {type: NamesAccepted, status: "True", reason: NoConflicts, message: no conflicts found},
    {type: Established, status: "True", reason: InitialNamesAccepted, message: the initial names have been accepted}]}}`
}
