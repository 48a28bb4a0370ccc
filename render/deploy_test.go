package render_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// The package must work for an importer who gives it nothing but a cluster's address.
func TestDeployGoesOnPastARefusal(t *testing.T) {
	for _, major := range []int{3, 4} {
		t.Run(fmt.Sprint("Helm ", major), func(t *testing.T) {
			box := testenv.Sandbox(t, sandbox.Options{})
			helm, err := render.New(major)
			if err != nil {
				t.Fatal(err)
			}
			chart, err := helm.Load(t.Context(), render.Source{Ref: "../examples/widgets"},
				render.Values{Set: []string{"widget.size=large"}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			run, err := helm.Deploy(t.Context(), render.Cluster{Config: box.Config(), ValidatesFields: true}, chart,
				render.Options{})
			if err != nil || run.Err != nil {
				t.Fatal(err, run)
			}
			var got []string
			for _, step := range run.Steps {
				got = append(got, fmt.Sprint(step.Phase, " ", step.Stated.GetKind(), " ", step.Err == nil))
			}
			want := []string{"crds CustomResourceDefinition true", "record Secret true", "manifest Deployment true",
				"manifest Widget false"}
			if !slices.Equal(got, want) {
				t.Errorf("got steps %q, want %q", got, want)
			}
		})
	}
}
