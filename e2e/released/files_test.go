package released_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// unpack copies a release's files to a new folder. The gzipped ones are its snapshots.
func unpack(t *testing.T, release string) (dir string, snapshots []string) {
	t.Helper()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(release, "files"))))
	archives, err := filepath.Glob(filepath.Join(release, "files", "*.gz"))
	must(t, err)
	for _, archive := range archives {
		file, err := os.Open(archive)
		must(t, err)
		reader, err := gzip.NewReader(file)
		must(t, err)
		content, err := io.ReadAll(reader)
		must(t, err)
		must(t, file.Close())
		name := strings.TrimSuffix(filepath.Base(archive), ".gz")
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
		snapshots = append(snapshots, name)
	}
	return dir, snapshots
}

func TestVerdicts(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		var runs map[string]struct {
			Args   string
			Status int
			Report map[string]any
		}
		content, err := os.ReadFile(filepath.Join(release, "runs.yaml"))
		must(t, err)
		if err := yaml.UnmarshalStrict(content, &runs); err != nil || len(runs) == 0 {
			t.Fatalf("runs.yaml has no runs: %v", err)
		}
		dir, _ := unpack(t, release)
		for name, run := range runs {
			t.Run(name, func(t *testing.T) {
				stdout, stderr, status := chartcheck(t, dir, strings.Fields(run.Args)...)
				if status != run.Status {
					t.Fatalf("status %d, want %d:\n%s%s", status, run.Status, stderr, stdout)
				}
				if run.Report != nil {
					checkReport(t, stdout, run.Report)
				}
			})
		}
	})
}

func checkReport(t *testing.T, printed string, want map[string]any) {
	t.Helper()
	var typed report
	decoder := json.NewDecoder(strings.NewReader(printed))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&typed))
	var got any
	must(t, json.Unmarshal([]byte(printed), &got))
	if results, _ := want["results"].([]any); len(results) != len(typed.Results) || !holds(got, want) {
		wanted, err := yaml.Marshal(want)
		must(t, err)
		t.Errorf("the report\n%s\ndoes not hold\n%s", printed, wanted)
	}
}

// holds allows got more keys than want, and more items in any order. A wanted null is any value but null.
func holds(got, want any) bool {
	switch want := want.(type) {
	case nil:
		return got != nil
	case map[string]any:
		object, isObject := got.(map[string]any)
		for key, value := range want {
			if !holds(object[key], value) {
				return false
			}
		}
		return isObject
	case []any:
		list, isList := got.([]any)
		unused := slices.Clone(list)
		for _, value := range want {
			at := slices.IndexFunc(unused, func(item any) bool { return holds(item, value) })
			if at < 0 {
				return false
			}
			unused = slices.Delete(unused, at, at+1)
		}
		return isList
	}
	return got == want
}

// A verdict rests on few of a snapshot's objects, so a chart looks up every one.
func TestSnapshotsOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		dir, snapshots := unpack(t, release)
		if len(snapshots) == 0 {
			t.Fatal("the release has no snapshot")
		}
		for _, snapshot := range snapshots {
			t.Run(snapshot, func(t *testing.T) {
				chart := lookupChart(t, filepath.Join(dir, snapshot))
				stdout, stderr, status := chartcheck(t, dir, "dryrun", "probe", chart, "--snapshot", snapshot)
				if status != 0 {
					t.Errorf("status %d:\n%s%s", status, stderr, stdout)
				}
			})
		}
	})
}

const lookupFormat = `{{- if ne (dig "metadata" "uid" "none" (lookup %q %q %q %q)) %q }}
{{- fail "the snapshot has lost %[2]s %[3]s/%[4]s" }}
{{- end }}
`

func lookupChart(t *testing.T, snapshot string) (dir string) {
	t.Helper()
	var saved struct {
		Resources map[string]struct {
			Objects []metav1.PartialObjectMetadata
		}
	}
	content, err := os.ReadFile(snapshot)
	must(t, err)
	must(t, json.Unmarshal(content, &saved))
	var template []byte
	for _, resource := range saved.Resources {
		for _, o := range resource.Objects {
			template = fmt.Appendf(template, lookupFormat, o.APIVersion, o.Kind, o.Namespace, o.Name, o.UID)
		}
	}
	if len(template) == 0 {
		t.Fatal("the snapshot has no objects")
	}
	dir = t.TempDir()
	metadata := "{apiVersion: v2, name: probe, version: 0.1.0}"
	must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(metadata), 0o644))
	must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "templates", "lookups.yaml"), template, 0o644))
	return dir
}
