package workload_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

func TestRightsOfAWait(t *testing.T) {
	legacy, watcher := workload.Wait{Legacy: true}, workload.Wait{}
	for _, c := range []struct {
		wait  workload.Wait
		kind  string
		lasts bool
		want  string
	}{
		{legacy, "apps/v1 Deployment", true, "list replicasets"},
		{legacy, "apps/v1 StatefulSet", true, ""},
		{legacy, "v1 ReplicationController", true, "list pods"},
		{workload.Wait{Legacy: true, Hook: true}, "batch/v1 Job", true, "list itself"},
		{workload.Wait{Legacy: true, Hook: true}, "apps/v1 Deployment", true, ""},
		{watcher, "apps/v1 Deployment", true, "list itself, watch itself, list replicasets"},
		{watcher, "apps/v1 StatefulSet", false, "list itself, list pods"},
		{workload.Wait{Hook: true}, "batch/v1 Job", true, "list itself, watch itself"},
	} {
		var got []string
		itself := schema.GroupResource{Resource: "itself"}
		for _, right := range c.wait.Rights(itself, of(t, c.kind, template), c.lasts) {
			got = append(got, right.Verb+" "+right.Resource.Resource)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%+v for %s: got %q, want %s", c.wait, c.kind, got, c.want)
		}
	}
}
