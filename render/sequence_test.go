package render_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Each event and delete policy changes how often Helm builds a hook, and an empty manifest leaves
// nothing between the two events.
func TestHooksKeepTheirPhases(t *testing.T) {
	dir := t.TempDir()
	hook := func(name, events, policy string) string {
		return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  annotations:\n"+
			"    {helm.sh/hook: %q, helm.sh/hook-delete-policy: %q}\n", name, events, policy)
	}
	chart := fstest.MapFS{
		"Chart.yaml": {Data: []byte("apiVersion: v2\nname: demo\nversion: 1.0.0\n")},
		"templates/hooks.yaml": {Data: []byte(hook("b", "pre-install,post-install", "before-hook-creation") +
			hook("a", "post-install,pre-upgrade", "hook-succeeded") + hook("c", "test", "hook-failed"))},
	}
	if err := os.CopyFS(dir, chart); err != nil {
		t.Fatal(err)
	}
	box := testenv.Sandbox(t, sandbox.Options{})
	for _, major := range []int{3, 4} {
		helm, err := render.New(major)
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := helm.Load(t.Context(), render.Source{Ref: dir}, render.Values{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		cluster := render.Cluster{Config: box.Config(), ValidatesFields: true}
		for _, want := range []string{
			"pre-hook delete b, pre-hook write b, post-hook write a, post-hook delete b, post-hook write b, " +
				"post-hook delete a",
			"pre-hook write a, pre-hook delete a",
		} {
			run, err := helm.Deploy(t.Context(), cluster, loaded, render.Options{Release: fmt.Sprint("by-", major)})
			if err != nil || run.Err != nil {
				t.Fatal(err, run)
			}
			var got []string
			for _, step := range run.Steps[1:] {
				got = append(got, fmt.Sprint(step.Phase, " ", step.Verb, " ", step.Stated.GetName()))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("Helm %d:\n got %s\nwant %s", major, strings.Join(got, ", "), want)
			}
		}
	}
}
