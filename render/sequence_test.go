package render_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Each event and delete policy changes how often Helm builds a hook, and an empty manifest leaves
// nothing between the two events.
func TestHooksKeepTheirPhases(t *testing.T) {
	hook := func(name, events, policy string) string {
		return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  annotations:\n"+
			"    {helm.sh/hook: %q, helm.sh/hook-delete-policy: %q}\n", name, events, policy)
	}
	hooks := hook("b", "pre-install,post-install", "before-hook-creation") +
		hook("a", "post-install,pre-upgrade", "hook-succeeded") + hook("c", "test", "hook-failed")
	box := testenv.Sandbox(t, sandbox.Options{})
	for _, major := range []int{3, 4} {
		deploy := deployer(t, box, major, fmt.Sprint("by-", major), hooks)
		for _, want := range []string{
			"pre-hook delete b, pre-hook write b, post-hook write a, post-hook delete b, post-hook write b, " +
				"post-hook delete a",
			"pre-hook write a, pre-hook delete a",
		} {
			var got []string
			for _, step := range deploy().Steps[1:] {
				got = append(got, fmt.Sprint(step.Phase, " ", step.Verb, " ", step.Stated.GetName()))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("Helm %d:\n got %s\nwant %s", major, strings.Join(got, ", "), want)
			}
		}
	}
}

// People unstick a release by deleting its last record and labelling an older one as deployed.
func TestAnUpgradeStartsFromTheRecordLabelledDeployed(t *testing.T) {
	box := testenv.Sandbox(t, sandbox.Options{})
	records := kubernetes.NewForConfigOrDie(box.Config()).CoreV1().Secrets("default")
	for _, major := range []int{3, 4} {
		release := fmt.Sprint("by-", major)
		deploy := deployer(t, box, major, release,
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}-{{ .Release.Revision }}'}\n")
		for range 3 {
			deploy()
		}
		record, label := "sh.helm.release.v1."+release, []byte(`{"metadata": {"labels": {"status": "deployed"}}}`)
		_, err := records.Patch(t.Context(), record+".v1", types.MergePatchType, label, metav1.PatchOptions{})
		if err = errors.Join(err, records.Delete(t.Context(), record+".v3", metav1.DeleteOptions{})); err != nil {
			t.Fatal(err)
		}
		if run := deploy(); run.StoredRevision != 1 {
			t.Errorf("Helm %d upgraded revision %d, want 1", major, run.StoredRevision)
		}
	}
}

// deployer returns a function that installs or upgrades a chart of one template, and must succeed.
func deployer(t *testing.T, box *sandbox.Sandbox, major int, release, template string) func() *render.Run {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("apiVersion: v2\nname: demo\nversion: 1.0.0\n")},
		"templates/all.yaml": {Data: []byte(template)},
	}); err != nil {
		t.Fatal(err)
	}
	helm, err := render.New(major)
	if err != nil {
		t.Fatal(err)
	}
	chart, err := helm.Load(t.Context(), render.Source{Ref: dir}, render.Values{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return func() *render.Run {
		cluster := render.Cluster{Config: box.Config(), ValidatesFields: true}
		run, err := helm.Deploy(t.Context(), cluster, chart, render.Options{Release: release})
		if err != nil || run.Err != nil {
			t.Fatal(err, run)
		}
		return run
	}
}
