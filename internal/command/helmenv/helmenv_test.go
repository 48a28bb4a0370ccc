package helmenv

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func envOf(variables map[string]string) Env {
	return func(name string) string { return variables[name] }
}

func TestVariablesFillOnlyUnsetFlags(t *testing.T) {
	flags := &pflag.FlagSet{}
	context, token := flags.String("kube-context", "", ""), flags.String("kube-token", "", "")
	groups, history := flags.StringArray("kube-as-group", nil, ""), flags.Int("history-max", 10, "")
	if err := flags.Parse([]string{"--kube-context=flag", "--kube-token=mine"}); err != nil {
		t.Fatal(err)
	}
	env := envOf(map[string]string{
		"HELM_KUBECONTEXT": "flag", "HELM_KUBETOKEN": "t", "HELM_KUBEASGROUPS": "a,b", "HELM_MAX_HISTORY": "many",
	})
	env.ApplyConnection(flags)
	env.ApplySettings(flags)
	if *context != "flag" || *token != "mine" || !slices.Equal(*groups, []string{"a", "b"}) || *history != 10 {
		t.Errorf("got %q, %q, %q, %d", *context, *token, *groups, *history)
	}
}

func TestAPluginsDefaultNamespaceIsNoChoice(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, test := range []struct {
		plugin, namespace string
		chosen            bool
	}{{"", "default", true}, {"chartcheck", "default", false}, {"chartcheck", "retail", true}} {
		env := envOf(map[string]string{"HELM_PLUGIN_NAME": test.plugin, "HELM_NAMESPACE": test.namespace})
		if _, chosen := env.Namespace(); chosen != test.chosen {
			t.Errorf("%+v: chosen is %t", test, chosen)
		}
	}
}

func TestMajorAsksAShim(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	for script, want := range map[string]int{"echo v4.1.0+gabc": 4, "echo v3.19.4": 3, "exit 1": 3} {
		shim := filepath.Join(t.TempDir(), "helm")
		if err := os.WriteFile(shim, []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := envOf(map[string]string{"HELM_BIN": shim}).Major(t.Context()); got != want {
			t.Errorf("%s: got %d", script, got)
		}
	}
}

func TestJoinValues(t *testing.T) {
	for line, want := range map[string]string{
		"--server-side false --server-side chart -- --server-side true": "--server-side=false --server-side chart " +
			"-- --server-side true",
		"-v 6 -v=4 -v10":      "--v=6 --v=4 --v=10",
		"-v chart -v=true -v": "-v chart -v=true -v",
	} {
		if got := strings.Join(JoinValues(strings.Fields(line)), " "); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}
