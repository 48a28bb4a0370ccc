package target

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// testRoundTrip holds a snapshot to this: whatever it answers without an error, the cluster answers too.
func testRoundTrip(t *testing.T, s *sandbox.Sandbox, p *proxy, random *rand.Rand) {
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	namespace := func() string { return oneOf("a", "a-b", "b") }
	must(t, s.Reset(t.Context()))
	for range 25 {
		must(t, s.Seed(t.Context(), testenv.Objects(t, fmt.Sprintf(
			`{apiVersion: v1, kind: %s, metadata: {name: n%d, namespace: %s, generation: 9007199254740993,
  labels: {%s}, annotations: {text: %q}}}`,
			oneOf("ConfigMap", "Secret"), random.IntN(6), namespace(),
			oneOf("", "a: b", "owner: me", "owner: helm, name: x", "owner: helm, name: z, a: b",
				managedByLabel+": Helm"),
			oneOf("<&>", "é\r\n", "1e3")))...))
	}
	options := CaptureOptions{Namespace: oneOf("", "a"), Releases: random.IntN(2) == 0, Secrets: random.IntN(2) == 0,
		Include: strings.Fields(oneOf("", "configmaps")), Unsaved: random.IntN(3) == 0}
	cluster := p.open(t, "")
	snapshot := take(t, cluster, options)
	content := func(objects []*unstructured.Unstructured, namesOnly bool) any {
		if namesOnly {
			return keys(objects)
		}
		var all []map[string]any
		for _, object := range slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o == nil }) {
			object = object.DeepCopy()
			object.SetResourceVersion("")
			all = append(all, object.Object)
		}
		return all
	}
	answered := 0
	for range 40 {
		query := Query{
			Resource:  configMapsV1.GroupVersion().WithResource(oneOf("configmaps", "secrets")),
			Namespace: oneOf("", namespace()),
			LabelSelector: oneOf("", "a=b", "!a", "owner=helm", "owner!=helm", "owner=me",
				"name=x,owner=helm", managedByLabel),
			MetadataOnly: random.IntN(2) == 0,
		}
		want, err := All(t.Context(), cluster, query)
		must(t, err)
		if got, err := All(t.Context(), snapshot, query); !errors.Is(err, ErrUnreadable) {
			answered++
			if err != nil || !reflect.DeepEqual(content(got, query.MetadataOnly), content(want, query.MetadataOnly)) {
				t.Errorf("with %+v, %+v gives %v, %v; want %v", options, query, got, err, want)
			}
		}
		in, name := namespace(), fmt.Sprint("n", random.IntN(6))
		stored, err := cluster.Get(t.Context(), query.Resource, in, name)
		must(t, err)
		got, err := snapshot.Get(t.Context(), query.Resource, in, name)
		same := reflect.DeepEqual(
			content([]*unstructured.Unstructured{got}, false),
			content([]*unstructured.Unstructured{stored}, false),
		)
		known := classify(got != nil, err)
		if err == nil && !same || known == "named" && stored == nil || known == "unknown" && !options.Unsaved {
			t.Errorf("with %+v, %s/%s is %s: %v; want %v", options, in, name, known, got, stored)
		}
	}
	if answered == 0 && !options.Unsaved {
		t.Errorf("with %+v no list was answered", options)
	}
}
