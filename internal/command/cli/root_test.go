package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/chartcheck/chartcheck/internal/report/output"
)

func newTestApp(variables map[string]string) *app {
	return &app{Process: Process{
		Stdin: strings.NewReader("from: stdin"), Stdout: &strings.Builder{}, Stderr: &strings.Builder{},
		Env: func(name string) string { return variables[name] },
	}}
}

func run(t *testing.T, variables map[string]string, line string) (status int, stdout, stderr string) {
	a := newTestApp(variables)
	status = Run(t.Context(), a.Process, strings.Fields(line))
	return status, a.Stdout.(*strings.Builder).String(), a.Stderr.(*strings.Builder).String()
}

func TestBadCommandLinesGetOneMessage(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"dryrun":                                      "dryrun [RELEASE] CHART",
		"dryrun c --strcit":                           `did you mean "--strict"?`,
		"dryrun c --ignore invalid-objct":             `did you mean "invalid-object"?`,
		"dryrun c --kube-version 2.1":                 "such as 1.34",
		"dryrun c --helm-version 2":                   "3, 4 or 3,4",
		"dryrun c --helm-version 3 --force-conflicts": "--force-conflicts is only in Helm 4",
		"dryrun c --helm-version 3 --wait=legacy":     "--wait=legacy is only in Helm 4",
		"dryrun c --helm-version 4 --recreate-pods":   "only in Helm 3",
		"dryrun c -o jsno":                            `did you mean "json"?`,
		"dryrun c --report sarif":                     "FORMAT=FILE",
		"dryrun c --report json=.":                    "--report json=.",
		"dryrun c --max-memory 500m":                  "such as 500Mi",
		"dryrun c --from-version 1":                   "need --from",
		"dryrun c --watch -o sarif":                   "text or json",
		"dryrun c --no-cluster --snapshot s":          "no-cluster snapshot",
		"dryrun r c -g":                               "also specify a name",
		"dryrun c --helm-version 3 --target prod":     "chartcheck.yaml",
		"ci --helm-version 3 --upgrade":               "--since",
		"ci --helm-version 3":                         "no chart to install in .",
		"ci --shard 0/2":                              "from 1 to N",
		"sandbox kubectl get pods":                    "-- COMMAND",
		"preflight":                                   "--to",
		"explain nothing-like-it":                     "chartcheck explain",
	} {
		status, stdout, stderr := run(t, nil, line)
		if status != StatusUnchecked || stdout != "" || !strings.Contains(stderr, want) ||
			strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: status %d, output %q, message %q; want one line with %q", line, status, stdout, stderr, want)
		}
	}
}

func TestHelpNamesThePluginAndHidesSecrets(t *testing.T) {
	env := map[string]string{"HELM_PLUGIN_NAME": "chartcheck", "HELM_KUBETOKEN": "hunter2"}
	_, help, _ := run(t, env, "dryrun --help")
	for text, want := range map[string]bool{
		"Usage:\n  helm chartcheck dryrun [RELEASE] CHART": true,
		"  helm chartcheck dryrun ./chart":                 true,
		"\nTarget:\n":                                      true,
		"hunter2":                                          false,
		"--hide-notes":                                     false,
	} {
		if strings.Contains(help, text) != want {
			t.Errorf("the help has %q: want %t\n%s", text, want, help)
		}
	}
}

func TestHelpHasChartchecksFlagsBeforeHelms(t *testing.T) {
	for _, command := range []string{"dryrun", "ci", "plan", "sandbox", "preflight", "snapshot"} {
		_, help, _ := run(t, nil, command+" --help")
		own, helms, _ := strings.Cut(help, "\nThe flags below are Helm's own.\n")
		if !strings.Contains(own, "  --debug") || !strings.Contains(helms, "  --kubeconfig") ||
			strings.Contains(own, asInHelm+":") || strings.Count(helms, ":\n") != strings.Count(helms, asInHelm+":\n") {
			t.Errorf("the help of %s mixes them:\n%s", command, help)
		}
	}
}

func TestFlagsAndVariablesMakeTheSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	a := newTestApp(map[string]string{"HELM_DRIVER": "configmap", "HELM_MAX_HISTORY": "3"})
	a.console = output.NewConsole(a.Stdout, a.Stderr, a.Env, false)
	cmd, flags := &cobra.Command{}, &dryrunFlags{}
	cmd.SetContext(t.Context())
	flags.add(cmd)
	line := "--helm-version 4,3 --rollback-on-failure --wait=hookOnly --force-replace --server-side " +
		"--dry-run -v -f a.yaml,- --kube-version 1.34.2-eks-1"
	if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	a.Env.ApplySettings(cmd.Flags())
	if _, err := flags.resolve(cmd, a); err != nil {
		t.Fatal(err)
	}
	s := flags.settings
	options := s.Release.Options
	if !options.Wait || !options.Force || !options.ConfigMapDriver ||
		options.ServerSide != "true" || options.MaxHistory != 3 {
		t.Errorf("options: %+v", options)
	}
	if !s.Extras.LocateNotes || string(s.Release.Chart.Values.Stdin) != "from: stdin" || s.Limits.Objects != 20_000 ||
		s.Cluster.Minor != 34 || s.Cluster.GitVersion != "v1.34.2-eks-1" {
		t.Errorf("settings: %+v", s)
	}
}
