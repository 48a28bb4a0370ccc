package shell

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func TestEnvironmentHasNoOtherCluster(t *testing.T) {
	got := environment([]string{
		"PATH=/bin", "HELM_CACHE_HOME=/cache", "HTTPS_PROXY=proxy", "no_proxy=.corp", "NO_PROXY=.corp",
		"KUBECONFIG=/real", "kubeconfig=/real", "KUBERC=/rc", "KUBECACHEDIR=/real",
		"HELM_KUBEAPISERVER=real", "HELM_KUBETOKEN=t",
		"HELM_DRIVER=sql", "HELM_DRIVER_SQL_CONNECTION_STRING=real", "HELM_NAMESPACE=n", "USE_EXISTING_CLUSTER=true",
		"KUBERNETES_SERVICE_HOST=real", "KUBERNETES_MASTER=real", "KUBE_CONFIG_PATH=/real",
	}, "/private/kubeconfig", "/private/cache")
	want := []string{
		"PATH=/bin", "HELM_CACHE_HOME=/cache", "HTTPS_PROXY=proxy",
		"KUBECONFIG=/private/kubeconfig", "KUBECACHEDIR=/private/cache",
		"KUBERC=off", "NO_PROXY=.corp,127.0.0.1,localhost", "no_proxy=.corp,127.0.0.1,localhost",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func open(t *testing.T, ended <-chan struct{}) *Shell {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	s, err := Open(&rest.Config{Host: "https://127.0.0.1:1", BearerToken: "token"}, "retail", ended)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestRunGivesTheKubeconfigAndPassesOnTheStatus(t *testing.T) {
	s := open(t, nil)
	var out strings.Builder
	status, err := s.Run(t.Context(), []string{"sh", "-c", `cat "$KUBECONFIG"; exit 7`}, Streams{Out: &out})
	if status != 7 || err != nil {
		t.Fatalf("status %d, error %v", status, err)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(out.String()))
	if err != nil || config.Host != "https://127.0.0.1:1" || config.BearerToken != "token" ||
		!strings.Contains(out.String(), "namespace: retail") {
		t.Errorf("error %v in\n%s", err, &out)
	}
	killed := []string{"sh", "-c", "kill -TERM $$"}
	if status, err := s.Run(t.Context(), killed, Streams{}); status != 143 || err != nil {
		t.Errorf("after a signal: status %d, error %v", status, err)
	}
}

func TestTheCommandEndsWithTheSandbox(t *testing.T) {
	ended := make(chan struct{})
	s := open(t, ended)
	close(ended)
	if _, err := s.Run(t.Context(), []string{"sleep", "3600"}, Streams{}); !errors.Is(err, errSandboxEnded) {
		t.Errorf("got %v", err)
	}
}
