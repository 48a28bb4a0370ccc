package sandbox_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

func TestSeedKeepsWhatTheAPIWouldRefuseOrWipe(t *testing.T) {
	onBothEnds(t, checkSeed)
}

func checkSeed(t *testing.T, c cluster) {
	deployment := object(t, `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: -1}, status: {readyReplicas: 3},
  metadata: {name: d, namespace: default, managedFields: [
    {manager: other, operation: Apply, apiVersion: apps/v1, fieldsType: FieldsV1,
    fieldsV1: {"f:spec": {"f:replicas": {}}}}]}}`)
	crd := object(t, widgetCRD("9", "strategy: None"))
	widget := object(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: default},
  spec: {size: 10}}`)
	must(t, c.Seed(t.Context(), deployment, crd, widget))
	must(t, c.Settle(t.Context(), widget.Resource))
	for _, kept := range []struct {
		in   sandbox.Object
		path []string
	}{
		{deployment, []string{"metadata", "managedFields"}},
		{deployment, []string{"spec", "replicas"}},
		{deployment, []string{"status"}},
		{crd, []string{"status", "storedVersions"}},
		{widget, []string{"spec"}},
	} {
		stored, err := c.get(t, kept.in)
		must(t, err)
		got, _, _ := unstructured.NestedFieldNoCopy(stored.Object, kept.path...)
		want, _, _ := unstructured.NestedFieldNoCopy(kept.in.Object, kept.path...)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s %v is %v, want %v", kept.in.GetKind(), kept.path, got, want)
		}
	}
}

func TestSeedTakesWhatOnlyFitsAsProtobuf(t *testing.T) {
	c, xml := start(t, sandbox.Options{}), strings.Repeat("<a/>", 200_000)
	large := object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: large, namespace: default}}")
	large.Object["data"] = map[string]any{"a.xml": xml}
	must(t, c.Seed(t.Context(), large))
	stored, err := c.get(t, large)
	must(t, err)
	if !reflect.DeepEqual(stored.Object["data"], large.Object["data"]) {
		t.Error("the data has changed")
	}
}

func TestSeedFindsTheKeyOfResourcesWithOddPrefixes(t *testing.T) {
	c := start(t, sandbox.Options{})
	for _, o := range testenv.Objects(t,
		`{apiVersion: v1, kind: ReplicationController, metadata: {name: a, namespace: default}}`,
		`{apiVersion: v1, kind: Endpoints, metadata: {name: a, namespace: default}}`,
		`{apiVersion: v1, kind: Node, metadata: {name: a}}`,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, namespace: default}}`,
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com},
  spec: {group: example.com, version: v1}}`,
	) {
		must(t, c.Seed(t.Context(), o))
		if _, err := c.get(t, o); err != nil {
			t.Errorf("%s: %v", o.GetKind(), err)
		}
	}
}

func service(t *testing.T, name, address string, nodePort int) sandbox.Object {
	return object(t, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: default},
  spec: {type: NodePort, clusterIP: %[2]q, clusterIPs: [%[2]q], ports: [{port: 80, nodePort: %d}]}}`,
		name, address, nodePort))
}

func TestSeededServicesTakeTheirPortsAndAddresses(t *testing.T) {
	onBothEnds(t, checkServices)
}

func checkServices(t *testing.T, c cluster) {
	must(t, c.Seed(t.Context(), service(t, "first", "10.96.0.50", 30050)))
	checkTaken(t, c)
	must(t, c.Reset(t.Context()))
	_, err := c.create(t, service(t, "second", "10.96.0.50", 30050))
	must(t, err)
}

func checkTaken(t *testing.T, c cluster) {
	t.Helper()
	_, err := c.create(t, service(t, "same-port", "10.96.0.51", 30050))
	wantError(t, err, "port is already allocated")
	_, err = c.create(t, service(t, "same-address", "10.96.0.50", 30051))
	wantError(t, err, "IP is already allocated")
	_, err = c.create(t, service(t, "neighbour", "10.96.0.49", 30049))
	must(t, err)
}

func TestServicesSeededAtTheStartTakeTheirsToo(t *testing.T) {
	checkTaken(t, start(t, sandbox.Options{Seed: func(context.Context) ([]sandbox.Object, error) {
		return []sandbox.Object{service(t, "first", "10.96.0.50", 30050), service(t, "outside", "192.168.0.9", 80)}, nil
	}}))
}

func TestResetRestoresTheStart(t *testing.T) {
	named := func(name, value string) sandbox.Object {
		return object(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default},
  data: {a: %s}}`, name, value))
	}
	c := start(t, sandbox.Options{Seed: func(context.Context) ([]sandbox.Object, error) {
		return []sandbox.Object{named("edited", "old"), named("deleted", "old"), named("spared", "old")}, nil
	}})
	expect := func(values map[string]string) {
		t.Helper()
		for name, want := range values {
			got := "absent"
			if stored, err := c.get(t, named(name, want)); !apierrors.IsNotFound(err) {
				must(t, err)
				got, _, _ = unstructured.NestedString(stored.Object, "data", "a")
			}
			if got != want {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
	}
	for range 3 {
		must(t, c.Seed(t.Context(), named("edited", "new"), named("spared", "new"), named("kept", "new")))
		must(t, c.api(named("deleted", "old")).Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
		_, err := c.create(t, named("added", "new"))
		must(t, err)
		must(t, c.Reset(t.Context(), keyOf(named("spared", "new")), keyOf(named("kept", "new"))))
		expect(map[string]string{"edited": "old", "deleted": "old", "added": "absent", "spared": "new", "kept": "new"})
		must(t, c.Reset(t.Context()))
		expect(map[string]string{"spared": "old", "kept": "absent"})
	}
}
