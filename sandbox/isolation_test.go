package sandbox_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// tripwire listens on loopback, and fails the test if anything connects.
func tripwire(t *testing.T) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var reached atomic.Int32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			reached.Add(1)
			_ = conn.Close()
		}
	}()
	t.Cleanup(func() {
		must(t, listener.Close())
		if count := reached.Load(); count > 0 {
			t.Errorf("the test's listener was reached %d times", count)
		}
	})
	return listener.Addr().(*net.TCPAddr)
}

// onBothConfigurations is for what must hold whether or not a sandbox has flags of its own, which
// are left to Kubernetes' own configuration. This flag must change nothing.
func onBothConfigurations(t *testing.T, test func(*testing.T, cluster)) {
	for name, flags := range map[string]map[string]string{"quick": nil, "full": {"anonymous-auth": "true"}} {
		t.Run(name, func(t *testing.T) { test(t, start(t, sandbox.Options{Flags: flags})) })
	}
}

func TestOnlyTheOwnerGetsIn(t *testing.T) {
	onBothConfigurations(t, checkStrangersAreRefused)
}

func checkStrangersAreRefused(t *testing.T, c cluster) {
	client, err := rest.HTTPClientFor(rest.AnonymousClientConfig(c.Config()))
	must(t, err)
	for _, path := range []string{"/version", "/readyz", "/healthz", "/api/v1/secrets"} {
		response, err := client.Get(c.Config().Host + path)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s answers a stranger with %s", path, response.Status)
		}
	}
	info, err := os.Stat(c.Dir())
	must(t, err)
	if mode := info.Mode().Perm(); mode != 0o700 && runtime.GOOS != "windows" {
		t.Errorf("the folder has mode %o", mode)
	}
	must(t, c.Stop())
	if _, err := os.Stat(c.Dir()); !os.IsNotExist(err) {
		t.Errorf("the folder after Stop: %v", err)
	}
}

func TestTheServerCannotDialOut(t *testing.T) {
	wire := tripwire(t)
	onBothConfigurations(t, func(t *testing.T, c cluster) { checkNoEgress(t, c, wire) })
}

func checkNoEgress(t *testing.T, c cluster, wire *net.TCPAddr) {
	clientConfig := fmt.Sprintf(`clientConfig: {url: "https://%s/"}`, wire)
	const hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration,
  metadata: {name: h}, webhooks: [{
  name: h.example.com, %s, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail,
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]}]}`
	must(t, c.Seed(t.Context(), testenv.Objects(t,
		fmt.Sprintf(hook, "Mutating", clientConfig), fmt.Sprintf(hook, "Validating", clientConfig),
		widgetCRD("9", "strategy: Webhook, webhook: {conversionReviewVersions: [v1], "+clientConfig+"}"),
		fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: api, namespace: default},
  spec: {type: ExternalName, externalName: %q}}`, wire.IP),
	)...))
	widget := object(t, `{apiVersion: example.com/v2, kind: Widget, metadata: {name: w, namespace: default}}`)
	must(t, c.Settle(t.Context(), widget.Resource))
	_, err := c.create(t, widget)
	wantError(t, err, "egress")

	aggregated := object(t, fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
  metadata: {name: v1.metrics.example.com},
  spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
    insecureSkipTLSVerify: true,
    service: {namespace: default, name: api, port: %d}}}`, wire.Port))
	_, err = c.create(t, aggregated)
	must(t, err)
	// The server's own check of the APIService is the call that must fail.
	for conditions := ""; !strings.Contains(conditions, "egress"); time.Sleep(10 * time.Millisecond) {
		stored, err := c.get(t, aggregated)
		must(t, err)
		status, _, _ := unstructured.NestedFieldNoCopy(stored.Object, "status")
		conditions = fmt.Sprint(status)
		if strings.Contains(conditions, "FailedDiscoveryCheck") && !strings.Contains(conditions, "egress") {
			t.Fatalf("the check failed for another reason: %s", conditions)
		}
	}
}

func TestTheEnvironmentCannotRedirectIt(t *testing.T) {
	elsewhere := "http://" + tripwire(t).String()
	for name, value := range map[string]string{
		"USE_EXISTING_CLUSTER": "true", "KUBECONFIG": testenv.Kubeconfig(t, &rest.Config{Host: elsewhere}),
		"KUBERNETES_MASTER":  elsewhere,
		"KUBEBUILDER_ASSETS": t.TempDir(), "TEST_ASSET_KUBE_APISERVER": filepath.Join(t.TempDir(), "absent"),
		"HTTPS_PROXY": elsewhere, "HTTP_PROXY": elsewhere, "NO_PROXY": "", "no_proxy": "",
	} {
		t.Setenv(name, value)
	}
	_, err := start(t, sandbox.Options{}).create(t, object(t, configMap), metav1.DryRunAll)
	must(t, err)
}

func TestAKilledServerEndsTheSandbox(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("finds the server through /proc")
	}
	c := start(t, sandbox.Options{})
	must(t, c.Err())
	must(t, serverProcess(t, c).Kill())
	<-c.Done()
	wantError(t, c.Err(), "kube-apiserver exited")
	wantError(t, c.Settle(t.Context(), object(t, configMap).Resource), "kube-apiserver exited")
}

// serverProcess finds the one process that was started from this sandbox's private folder.
func serverProcess(t *testing.T, c cluster) *os.Process {
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	for _, file := range files {
		if command, _ := os.ReadFile(file); strings.HasPrefix(string(command), c.Dir()+"/") {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			must(t, err)
			process, err := os.FindProcess(pid)
			must(t, err)
			return process
		}
	}
	t.Fatal("the sandbox has no process")
	return nil
}
