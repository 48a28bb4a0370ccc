package target

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

const marker = "MARKER-7f3a-secret"

var widgetsV2 = schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "widgets"}

func encoded(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

func clusterState(t *testing.T) []sandbox.Object {
	release := encoded(`{"name":"web","namespace":"default","version":1,"info":{"status":"deployed"},
  "config":{"a":"` + marker + `"},
  "manifest":"{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}",
  "hooks":[{"manifest":"{apiVersion: v1, kind: Pod, metadata: {name: finished-hook}}"}]}`)
	const recordMeta = `metadata: {name: sh.helm.release.v1.web.v1, namespace: default,
  labels: {owner: helm, name: web, status: deployed, version: "1"}}`
	binding := func(name, policy, ref string) string {
		return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: %s},
  spec: {policyName: %s, validationActions: [Warn], paramRef: %s}}`, name, policy, ref)
	}
	policy := func(name, kind string) string {
		return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
  metadata: {name: %s},
  spec: {paramKind: {apiVersion: v1, kind: %s},
    validations: [{expression: "'example.com/tier' in object.metadata.annotations"}],
    matchConstraints: {resourceRules: [{apiGroups: [none], apiVersions: [v1],
  operations: [CREATE], resources: [none]}]}}}`, name, kind)
	}
	return testenv.Objects(t, widgetCRD, readerRole,
		`{apiVersion: v1, kind: Secret, `+recordMeta+`, data: {release: `+encoded(release)+`}}`,
		`{apiVersion: v1, kind: ConfigMap, `+recordMeta+`, data: {release: `+release+`}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: param, namespace: default,
  labels: {a: `+marker+`}, annotations: {a: `+marker+`}}, data: {a: `+encoded(marker)+`}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: default,
  annotations: {meta.helm.sh/release-name: web}}, data: {a: b}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: param, namespace: default}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: selected, namespace: default, labels: {param: "yes"}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: web-x7k2p, namespace: default,
  ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder, namespace: default, annotations: {
  example.com/token: `+marker+`, kubectl.kubernetes.io/last-applied-configuration: `+marker+`,
  example.com/tier: gold, helm.sh/resource-policy: keep}}}`,
		`{apiVersion: v1, kind: Node, metadata: {name: node, labels: {zone: a}, annotations: {a: `+marker+`}},
  spec: {providerID: `+marker+`, taints: [{key: k, effect: NoSchedule}]}}`,
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: default}, spec: {size: 1}}`,
		policy("maps", "ConfigMap"), binding("by-name", "maps", "{name: param}"),
		binding("by-label", "maps", `{selector: {matchLabels: {param: "yes"}}}`),
		policy("secrets", "Secret"), binding("secret", "secrets", "{name: param, namespace: default}"))
}

// taken is a snapshot that went through its file.
type taken struct {
	Target
	saved   *Saved
	path    string
	content []byte
}

func take(t *testing.T, from Target, options CaptureOptions) taken {
	t.Helper()
	saved, err := Capture(t.Context(), from, options)
	must(t, err)
	path := filepath.Join(t.TempDir(), "a snapshot.json")
	must(t, saved.Write(path))
	content, err := os.ReadFile(path)
	must(t, err)
	opened, err := Open(t.Context(), plan.Target{Snapshot: path}, nil)
	must(t, err)
	return taken{opened, saved, path, content}
}

// expect checks how much the target knows of each object in the namespace default.
func expect(t *testing.T, from Target, resource schema.GroupVersionResource, knowledge map[string]string) {
	t.Helper()
	for name, want := range knowledge {
		object, err := from.Get(t.Context(), resource, "default", name)
		if got := classify(object != nil, err); got != want {
			t.Errorf("%s %s is %s, want %s", resource.Resource, name, got, want)
		}
	}
}

func classify(found bool, err error) string {
	switch {
	case errors.Is(err, ErrOnlyMetadata):
		return "named"
	case errors.Is(err, ErrUnreadable):
		return "unknown"
	case err != nil:
		return err.Error()
	case found:
		return "full"
	}
	return "absent"
}

func TestCapture(t *testing.T) {
	seed := func(context.Context) ([]sandbox.Object, error) { return clusterState(t), nil }
	s := testenv.Sandbox(t, sandbox.Options{OpenAPI: true, Seed: seed})
	p := newProxy(t, s)
	awaitSchema(t, p, widgetKind)
	awaitSchema(t, p, schema.GroupVersionKind{Group: aggregatorGroup, Version: "v1", Kind: "APIService"})
	admin := p.open(t, "")
	t.Run("default", func(t *testing.T) { testDefaultCapture(t, admin, p.open(t, "")) })
	t.Run("options", func(t *testing.T) { testCaptureOptions(t, admin) })
	t.Run("few rights", func(t *testing.T) {
		got := take(t, p.open(t, "reader"), CaptureOptions{})
		expect(t, got, configMapsV1, map[string]string{"web": "named", "none": "absent"})
		expect(t, got, secretsV1, map[string]string{"none": "unknown"})
		widget, err := got.Schema(t.Context(), widgetKind)
		must(t, err)
		if gaps := got.saved.Gaps(); len(field(widget, "spec").XValidations) != 1 ||
			!slices.Contains(gaps, "configmaps outside namespace default: out of reach") {
			t.Errorf("the schema is %v, and the gaps are %q", widget, gaps)
		}
	})
	t.Run("documented role", func(t *testing.T) { testDocumentedRole(t, s, p) })
	t.Run("round trip", func(t *testing.T) {
		for seed := range uint64(6) {
			testRoundTrip(t, s, p, rand.New(rand.NewPCG(seed, 0)))
		}
	})
}

func testDefaultCapture(t *testing.T, admin, again Target) {
	got := take(t, admin, CaptureOptions{})
	if !bytes.Equal(got.content, take(t, again, CaptureOptions{}).content) {
		t.Error("two captures differ")
	}
	for _, text := range []string{marker, encoded(marker), `"release":`, admin.Facts().Credentials[0], "web-x7k2p"} {
		if bytes.Contains(got.content, []byte(text)) {
			t.Errorf("the file holds %q", text)
		}
	}
	if gaps := got.saved.Gaps(); got.saved.HoldsSecrets() || len(gaps) != 1 || !strings.Contains(gaps[0], "--secrets") {
		t.Errorf("the gaps are %q", gaps)
	}
	expect(t, got, configMapsV1, map[string]string{
		"web": "named", "param": "full", "selected": "full", "none": "absent",
	})
	expect(t, got, secretsV1, map[string]string{"param": "named"})
	expect(t, got, podsV1, map[string]string{"web-x7k2p": "unknown"})
	web, _ := got.Get(t.Context(), configMapsV1, "default", "web")
	if web.GetAnnotations()["meta.helm.sh/release-name"] != "web" {
		t.Errorf("the stub is %v", web)
	}
	core := corev1.SchemeGroupVersion
	builder, err := got.Get(t.Context(), core.WithResource("serviceaccounts"), "default", "builder")
	must(t, err)
	if kept := fmt.Sprint(builder.GetAnnotations()); kept != "map[example.com/tier:gold helm.sh/resource-policy:keep]" {
		t.Errorf("the annotations are %s", kept)
	}
	nodes, err := All(t.Context(), got, Query{Resource: core.WithResource("nodes"), PlacementOnly: true})
	if err != nil || len(nodes) != 1 || nodes[0].GetLabels()["zone"] != "a" || nodes[0].Object["spec"] == nil {
		t.Errorf("the nodes are %v, %v", nodes, err)
	}
	for selector, want := range map[string]string{
		record.Selector("web"): "named", record.Selector("other"): "absent", "a=b": "named",
	} {
		objects, err := All(t.Context(), got, Query{Resource: secretsV1, LabelSelector: selector})
		if known := classify(len(objects) > 0, err); known != want {
			t.Errorf("the Secrets with %s are %s, want %s", selector, known, want)
		}
	}
	deployment, err := got.Schema(t.Context(), appsv1.SchemeGroupVersion.WithKind("Deployment"))
	must(t, err)
	checkDeploymentSchema(t, deployment)
	if widget, err := got.Schema(t.Context(), widgetKind); err != nil || field(widget, "spec.size").Type != "integer" {
		t.Errorf("got %v, %v", widget, err)
	}
}

func testCaptureOptions(t *testing.T, admin Target) {
	const recordName = "sh.helm.release.v1.web.v1"
	releases := take(t, admin, CaptureOptions{Releases: true, Release: "web", Namespace: "default", Unsaved: true})
	expect(t, releases, secretsV1, map[string]string{recordName: "full", "param": "unknown"})
	expect(t, releases, configMapsV1, map[string]string{recordName: "full", "web": "full"})
	expect(t, releases, podsV1, map[string]string{"finished-hook": "absent", "other": "unknown"})
	widget, err := releases.Get(t.Context(), widgetsV2, "default", "w")
	if err != nil || widget.GetAPIVersion() != "example.com/v1" {
		t.Errorf("got %v, %v", widget, err)
	}
	history, err := All(t.Context(), releases, Query{
		Resource: secretsV1, Namespace: "default", LabelSelector: "name=web,owner=helm,status=deployed",
	})
	if len(history) != 1 || err != nil {
		t.Errorf("got %v, %v", keys(history), err)
	}
	info, err := os.Stat(releases.path)
	must(t, err)
	if !releases.saved.HoldsSecrets() || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file has mode %v", info.Mode())
	}

	included := take(t, admin, CaptureOptions{Include: []string{"cm"}, Unsaved: true})
	expect(t, included, configMapsV1, map[string]string{recordName: "named", "web": "full"})
	withSecrets := take(t, admin, CaptureOptions{Secrets: true, Unsaved: true})
	expect(t, withSecrets, secretsV1, map[string]string{"param": "full"})
	for name, want := range map[string]string{"Secret": "--secrets", "confgmaps": "did you mean configmaps"} {
		_, err := Capture(t.Context(), admin, CaptureOptions{Include: []string{name}})
		wantFailure(t, err, want)
	}
	if facts := take(t, blank(), CaptureOptions{}).Facts(); facts.Kind != Blank {
		t.Errorf("a blank cluster comes back as %+v", facts)
	}
}

func testDocumentedRole(t *testing.T, s *sandbox.Sandbox, p *proxy) {
	page, err := os.ReadFile("../../../docs/snapshots.md")
	must(t, err)
	_, role, _ := strings.Cut(string(page), "```yaml")
	role, _, _ = strings.Cut(role, "```")
	must(t, s.Seed(t.Context(), testenv.Objects(t, role, `{apiVersion: rbac.authorization.k8s.io/v1,
  kind: ClusterRoleBinding,
  metadata: {name: ci}, roleRef: {kind: ClusterRole, name: chartcheck}, subjects: [{kind: User, name: ci}]}`)...))
	must(t, s.SettleRights(t.Context()))
	got := take(t, p.open(t, "ci"), CaptureOptions{Unsaved: true})
	for _, resource := range decisive() {
		served, _, _ := got.Facts().Resource(resource)
		if _, err := All(t.Context(), got, Query{Resource: served}); err != nil || served.Empty() {
			t.Errorf("%s: %v", resource, err)
		}
	}
}
