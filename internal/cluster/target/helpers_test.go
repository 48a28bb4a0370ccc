package target

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

var (
	configMapsV1 = corev1.SchemeGroupVersion.WithResource("configmaps")
	secretsV1    = corev1.SchemeGroupVersion.WithResource("secrets")
	podsV1       = corev1.SchemeGroupVersion.WithResource("pods")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFailure wants an error that says the target could not be asked.
func wantFailure(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want a failure with %q", err, text)
		}
	}
}

func keys(objects []*unstructured.Unstructured) []string {
	var all []string
	for _, object := range objects {
		all = append(all, keyOf(object))
	}
	return all
}

// A fault answers a request itself, or returns false to let it through.
type fault func(http.ResponseWriter, *http.Request) bool

// proxy stands before a sandbox, under a path prefix as Rancher does. It records requests,
// injects faults, and fails the test if it is sent anything but a read.
type proxy struct {
	config *rest.Config

	mutex    sync.Mutex
	fault    fault
	requests []string
}

func newProxy(t *testing.T, s *sandbox.Sandbox) *proxy {
	const prefix = "/k8s/clusters/test"
	upstream, err := url.Parse(s.Config().Host)
	must(t, err)
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(s.Config()))
	must(t, err)
	p := &proxy{}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet &&
			(r.Method != http.MethodPost || !strings.Contains(r.URL.Path, "/selfsubject")) {
			t.Errorf("the target was sent %s %s", r.Method, r.URL)
		}
		p.mutex.Lock()
		p.requests = append(p.requests, r.URL.Path)
		inject := p.fault
		p.mutex.Unlock()
		if inject == nil || !inject(w, r) {
			forward.ServeHTTP(w, r)
		}
	})
	server := httptest.NewTLSServer(http.StripPrefix(prefix, handler))
	t.Cleanup(server.Close)
	p.config = &rest.Config{
		Host: server.URL + prefix, BearerToken: s.Config().BearerToken,
		TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	}
	return p
}

func (p *proxy) inject(f fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.fault = f
}

func (p *proxy) count(pathPart string) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.requests), func(path string) bool {
		return !strings.Contains(path, pathPart)
	}))
}

func (p *proxy) spec(t *testing.T, user string) plan.Target {
	return plan.Target{Connection: plan.Connection{Kubeconfig: testenv.Kubeconfig(t, p.config), AsUser: user}}
}

// open connects as the user, or with "" as an administrator.
func (p *proxy) open(t *testing.T, user string) Target {
	t.Helper()
	opened, err := Open(t.Context(), p.spec(t, user), nil)
	must(t, err)
	return opened
}

const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced,
  names: {plural: widgets, singular: widget, kind: Widget, listKind: WidgetList}, versions: [
    {name: v1, served: true, storage: true,
     schema: &schema {openAPIV3Schema: {type: object, description: prose, properties: {spec: {
      type: object, required: [size], x-kubernetes-validations: [{rule: "self.size < 9"}], properties: {
        size: {type: integer, default: 1, description: prose}, description: {type: string, nullable: true},
        port: {x-kubernetes-int-or-string: true}, free: {type: object, x-kubernetes-preserve-unknown-fields: true},
        inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: string}}}}}}}}},
    {name: v2, served: true, storage: false, schema: *schema}]},
  status: {acceptedNames: {plural: widgets, singular: widget, kind: Widget, listKind: WidgetList},
    storedVersions: [v1], conditions: [
    {type: NamesAccepted, status: "True", reason: NoConflicts, message: no conflicts found},
    {type: Established, status: "True", reason: InitialNamesAccepted, message: the initial names have been accepted}]}}`

// readerRole lets the user "reader" read ConfigMaps in the namespace default, and no more.
const readerRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: default},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: default},
  roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: reader}]}`
