package fields_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

func TestLost(t *testing.T) {
	for _, c := range []struct{ name, kind, stated, stored, want string }{
		{"quantities", pod, "spec: {overhead: {cpu: 1, memory: 1024Mi, a: 0.5}}",
			`spec: {overhead: {cpu: "1", memory: 1Gi, a: 500m}}`, "[]"},
		{"text is no quantity", configMap, `data: {a: "1.0"}`, `data: {a: "1"}`, "[data.a]"},
		{"empty values", widget, `spec: {a: null, b: "", c: 0, d: false, e: [], f: {g: {}}}`, "spec: {}", "[]"},
		{"zero asks for a default", service, `spec: {clusterIP: "", ports: [{port: 1, nodePort: 0}]}`,
			"spec: {clusterIP: 10.0.0.1, ports: [{port: 1, nodePort: 30001}]}", "[]"},
		{"zero is meant", statefulSet, "spec: {replicas: 0}", "spec: {replicas: 3}", "[spec.replicas]"},
		{"the server's fields", widget, "metadata: {namespace: a, uid: b}, status: {a: 1}", "metadata: {}", "[]"},
		{"outermost field", widget, "spec: {quota: {a: 1, b: 2}}", "spec: {}", "[spec.quota]"},
		{"any order", widget, "spec: [{a: 1}, {a: 2}]", "spec: [{a: 3}, {a: 2, b: 1}, {a: 1}]", "[]"},
		{"merged port", service, "spec: {ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP}]}",
			"spec: {ports: [{name: t, port: 53}]}", "[spec.ports[1]]"},
		{"inside an item", pod, "spec: {containers: [{name: a, env: [{name: A}, {name: B}]}]}",
			"spec: {containers: [{name: b}, {name: a, env: [{name: B}]}]}", "[spec.containers[0].env[0]]"},
		{"stringData", secret, "stringData: {a: x, b: x}", "data: {a: eA==, b: eQ==}", "[stringData.b]"},
		{"wrapped base64", secret, `data: {a: "eA\n=="}`, "data: {a: eA==}", "[]"},
	} {
		if got := fmt.Sprint(fields.Lost(parse(t, c.kind+c.stated), parse(t, c.kind+c.stored))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDiff(t *testing.T) {
	before := parse(t, configMap+"metadata: {name: a, uid: a}, data: {k: old}")
	same := parse(t, configMap+"metadata: {name: a, resourceVersion: b}, data: {k: old}, status: {a: 1}")
	after := parse(t, configMap+"metadata: {name: a}, data: {k: new}")
	if !fields.Equal(before, same) || fields.Diff(before, same, strings.Clone) != "" ||
		fields.Equal(before, after) || fields.Equal(before, nil) {
		t.Error("only the data should count")
	}
	want := "--- ConfigMap a\n+++ ConfigMap a\n@@ -1,6 +1,6 @@\n" +
		" apiVersion: v1\n data:\n-  k: old\n+  k: new\n kind: ConfigMap\n metadata:\n   name: a\n"
	if got := fields.Diff(before, after, strings.Clone); got != want {
		t.Errorf("got\n%s", got)
	}
	got := fields.Diff(nil, after, strings.Clone)
	if !strings.HasPrefix(got, "--- /dev/null\n") || !strings.Contains(got, "+  k: new") {
		t.Errorf("got\n%s", got)
	}
}

func TestDiffShowsThatACleanedTextChanged(t *testing.T) {
	clean := strings.NewReplacer("first", "<hidden>", "second", "<hidden>").Replace
	got := fields.Diff(parse(t, configMap+"data: {k: first}"), parse(t, configMap+"data: {k: second}"), clean)
	if !strings.Contains(got, "-  k: <hidden>\n+  k: <hidden, changed>\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestDiffHidesSecrets(t *testing.T) {
	content := secret + "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: XXXX}}, " +
		"data: {a: XXXX, b: XXXX}"
	before, after := parse(t, content), parse(t, secret+"data: {a: XXXX}, stringData: {b: XXXX}")
	changed := fields.Diff(before, after, strings.Clone)
	all := changed + fields.Diff(nil, after, strings.Clone) + fields.Diff(before, nil, strings.Clone)
	if strings.Contains(all, "XXXX") || strings.Contains(all, "WFhY") ||
		!strings.Contains(changed, "+  b: <hidden, changed>") || strings.Contains(changed, "+  a:") {
		t.Errorf("got\n%s", all)
	}
	if !reflect.DeepEqual(before, parse(t, content)) {
		t.Error("Diff changed its argument")
	}
}

func TestChange(t *testing.T) {
	for _, c := range []struct{ name, kind, before, after, field, want string }{
		{"value", service, "spec: {clusterIP: 10.0.0.1}", "spec: {clusterIP: None}",
			"spec.clusterIP", `spec.clusterIP "10.0.0.1" "None"`},
		{"only defaults", statefulSet, "spec: {replicas: 1, podManagementPolicy: OrderedReady}",
			"spec: {replicas: 2}", "spec", ""},
		{"label removed", statefulSet, "spec: {selector: {matchLabels: {a: x, b: z}}}",
			"spec: {selector: {matchLabels: {a: x}}}",
			"spec.selector", `spec.selector.matchLabels.b "z" unset`},
		{"claim template", statefulSet,
			"spec: {replicas: 1, volumeClaimTemplates: [{spec: {volumeMode: Filesystem, " +
				"resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}]}",
			"spec: {replicas: 2, " +
				"volumeClaimTemplates: [{spec: {resources: {requests: {storage: 1024Mi}}, storageClassName: fast}}]}",
			"spec", `spec.volumeClaimTemplates[0].spec.storageClassName unset "fast"`},
		{"item added", pod, "spec: {containers: [{name: a}]}", "spec: {containers: [{name: a}, {name: b}]}",
			"spec", `spec.containers[1] unset {"name":"b"}`},
		{"secret", secret, "data: {a: eA==, b: eA==}", "stringData: {a: x, b: z}",
			"stringData", "stringData.b <hidden> <hidden>"},
		{"long value", configMap, "data: {a: b}", "data: {a: " + strings.Repeat("x", 200) + "}",
			"data", `data.a "b" <a string of 200 bytes>`},
	} {
		before, after := parse(t, c.kind+c.before), parse(t, c.kind+c.after)
		at, old, current, found := fields.Change(before, after, fieldpath.Resolve(nil, c.field), "replicas")
		if got := strings.TrimSpace(at.String() + " " + old + " " + current); got != c.want || found != (c.want != "") {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
