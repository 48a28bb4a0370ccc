package target

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/plan"
)

// version1 must open for as long as people may have such files. Do not regenerate it.
func version1(t testing.TB) string {
	content, err := os.ReadFile("testdata/version1.json")
	must(t, err)
	return string(content)
}

func openText(t *testing.T, content string) (Target, error) {
	path := filepath.Join(t.TempDir(), "prod.json")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return Open(t.Context(), plan.Target{Snapshot: path}, nil)
}

func TestVersion1Opens(t *testing.T) {
	for _, content := range []string{version1(t), "\ufeff" + strings.ReplaceAll(version1(t), "\n", "\r\n")} {
		opened, err := openText(t, content)
		must(t, err)
		if facts := opened.Facts(); facts.Kind != Snapshot || facts.Minor != 34 || facts.Namespace != "shop" ||
			!facts.ServiceCIDRsGuessed || opened.Rights() != nil {
			t.Errorf("got %+v", facts)
		}
		expect(t, opened, configMapsV1, map[string]string{"param": "full", "web": "named", "none": "absent"})
		expect(t, opened, podsV1, map[string]string{"hook": "absent", "none": "unknown"})
		metrics := schema.GroupVersionResource{Group: "metrics.k8s.io", Version: "v1beta1", Resource: "pods"}
		expect(t, opened, metrics, map[string]string{"p": "unknown"})
		configMap, err := opened.Schema(t.Context(), configMapsV1.GroupVersion().WithKind("ConfigMap"))
		must(t, err)
		widget, err := opened.Schema(t.Context(), widgetKind)
		must(t, err)
		if field(configMap, "metadata.finalizers").Type != "string" || !isFreeForm(field(configMap, "metadata.free")) ||
			len(widget.Required) != 1 {
			t.Errorf("got %v and %v", configMap, widget)
		}
	}
}

func TestBadSnapshotsAreRefusedByName(t *testing.T) {
	good := version1(t)
	for cause, content := range map[string]string{
		"truncated":                 good[:len(good)/2],
		"format version 2":          `{"cluster": "of another type", "format": "chartcheck-snapshot", "version": 2}`,
		"not a chartcheck snapshot": `{"apiVersion": "v1", "kind": "List"}`,
		"chartcheck snapshot FILE":  "",
		"no APIs":                   `{"format": "chartcheck-snapshot", "version": 1}`,
		"nested without end":        strings.Replace(good, `"any"`, `"#1"`, 1),
		"has no apiVersion":         strings.ReplaceAll(good, `"kind": "ConfigMap",`, ``),
		"kind or name":              strings.Replace(good, `"name": "param"`, `"name": 5`, 1),
		"after top-level value":     good + "\x00junk",
		"there twice":               strings.Replace(good, `"name": "web"`, `"name": "param"`, 1),
	} {
		_, err := openText(t, content)
		wantFailure(t, err, "prod.json", cause)
	}
}

func TestAPreviewHasTheFactsOfAWholeFile(t *testing.T) {
	path, good := filepath.Join(t.TempDir(), "prod.json"), version1(t)
	must(t, os.WriteFile(path, []byte(good), 0o600))
	opened, err := Open(t.Context(), plan.Target{Snapshot: path}, nil)
	must(t, err)
	got, want := Preview(plan.Target{Snapshot: path}), opened.Facts()
	if got == nil || got.Minor != want.Minor || !slices.Equal(got.ServiceCIDRs, want.ServiceCIDRs) ||
		!reflect.DeepEqual(got.Resources, want.Resources) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	must(t, os.WriteFile(path, []byte(good[:strings.Index(good, `"cluster"`)+20]), 0o600))
	if got := Preview(plan.Target{Snapshot: path}); got != nil || Preview(plan.Target{Blank: true}) != nil {
		t.Errorf("got %+v of a file that ends in its facts, or facts of a blank cluster", got)
	}
}

func FuzzLoadSnapshot(f *testing.F) {
	f.Add([]byte(version1(f)))
	f.Fuzz(func(t *testing.T, content []byte) {
		loaded, err := loadSnapshot(content)
		if err != nil {
			return
		}
		_, err = All(t.Context(), loaded, Query{Resource: configMapsV1})
		if err != nil && !errors.Is(err, ErrUnreadable) {
			t.Errorf("a snapshot that loaded cannot list: %v", err)
		}
		// Capturing reads all of it, and must not panic.
		_, _ = Capture(t.Context(), loaded, CaptureOptions{Releases: true})
	})
}
