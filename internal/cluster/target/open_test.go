package target

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
)

// The default kubeconfig's path is fixed when a program starts, so this test runs itself anew.
func TestNoKubeconfigAtAllIsBlank(t *testing.T) {
	if os.Getenv("CHARTCHECK_TEST_NO_HOME") == "" {
		program, err := os.Executable()
		must(t, err)
		again := exec.Command(program, "-test.run=^"+t.Name()+"$")
		again.Env = []string{"CHARTCHECK_TEST_NO_HOME=1", "HOME=" + t.TempDir(), "USERPROFILE=" + t.TempDir()}
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	opened, err := Open(t.Context(), plan.Target{}, nil)
	must(t, err)
	if facts := opened.Facts(); facts.Kind != Blank || facts.Namespace != "default" || opened.Rights() != nil {
		t.Errorf("got %+v", facts)
	}
	_, err = Open(t.Context(), plan.Target{Connection: plan.Connection{Context: "prod"}}, nil)
	wantFailure(t, err, "prod")
	_, err = Open(t.Context(), plan.Target{Connection: plan.Connection{Token: "t"}}, nil)
	wantFailure(t, err, "no kubeconfig")
}

func TestABrokenKubeconfigIsNeverBlank(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "config")
		must(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	notKubernetes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("<html>"))
	}))
	defer notKubernetes.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	for cause, path := range map[string]string{
		"absent":                   filepath.Join(t.TempDir(), "absent"),
		"names no cluster":         file(""),
		"error loading":            file("{ not yaml"),
		"no current context":       file("contexts: [{name: a, context: {cluster: a}}]"),
		"prod":                     file("current-context: prod"),
		"refused":                  testenv.Kubeconfig(t, &rest.Config{Host: gone.URL}),
		"not that of a Kubernetes": testenv.Kubeconfig(t, &rest.Config{Host: notKubernetes.URL}),
	} {
		t.Setenv("KUBECONFIG", path)
		for _, connection := range []plan.Connection{{}, {Kubeconfig: path}} {
			_, err := Open(t.Context(), plan.Target{Connection: connection}, nil)
			wantFailure(t, err, cause, "--no-cluster", "--snapshot")
		}
	}
}

func TestGuessRanges(t *testing.T) {
	for inUse, want := range map[string]string{
		"10.96.0.1 10.110.3.4":            "10.96.0.0/12",
		"10.43.0.1 10.43.200.7":           "10.43.0.0/16",
		"172.20.9.9":                      "172.16.0.0/12",
		"fd00:10::1 10.43.7.7 fd00:10::a": "fd00:10::/108 10.32.0.0/12",
	} {
		var addresses []netip.Addr
		for text := range strings.FieldsSeq(inUse) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		if got := strings.Join(guessRanges(addresses), " "); got != want {
			t.Errorf("%s: got %s, want %s", inUse, got, want)
		}
	}
}
