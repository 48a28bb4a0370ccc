package locate_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

const mainTemplate = "demo/templates/x.yaml"

type files map[string]string

// fixture is a chart called demo, in the folder "chart", that Helm 3 renders.
type fixture struct {
	files      files
	valueFiles []locate.File
	set        map[string]any
	// stored stands for the values of a stored release, which no file holds.
	stored map[string]any
}

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

// input returns as much as there is when Helm fails.
func (f fixture) input() (locate.Input, error) {
	in := locate.Input{Root: "chart", ValueFiles: f.valueFiles, Set: f.set}
	all := files{"Chart.yaml": chartYAML("demo")}
	maps.Copy(all, f.files)
	var buffered []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(all)) {
		in.Files = append(in.Files, locate.File{Name: name, Data: []byte(all[name])})
		buffered = append(buffered, &loader.BufferedFile{Name: name, Data: []byte(all[name])})
	}
	c, err := loader.LoadFiles(buffered)
	if err != nil {
		return in, err
	}
	given := map[string]any{}
	for _, file := range f.valueFiles {
		var values map[string]any
		if err := yaml.Unmarshal(file.Data, &values); err != nil {
			return in, fmt.Errorf("failed to parse ./%s: %w", file.Name, err)
		}
		given = chartutil.MergeTables(values, given)
	}
	given = chartutil.MergeTables(chartutil.MergeTables(cloneValues(f.set), given), cloneValues(f.stored))
	if err := chartutil.ProcessDependenciesWithMerge(c, given); err != nil {
		return in, err
	}
	if in.Values, err = chartutil.CoalesceValues(c, given); err != nil {
		return in, err
	}
	in.Render = func(_ context.Context, rewrite func(string, []byte) []byte) (map[string]string, error) {
		options := chartutil.ReleaseOptions{Name: "first", Namespace: "default"}
		values, err := chartutil.ToRenderValues(c, given, options, nil)
		if err != nil {
			return nil, err
		}
		return engine.Render(rewritten(c, c.Name(), rewrite), values)
	}
	return in, nil
}

func cloneValues(values map[string]any) map[string]any {
	clone := map[string]any{}
	for key, value := range values {
		if inner, isMap := value.(map[string]any); isMap {
			value = cloneValues(inner)
		}
		clone[key] = value
	}
	return clone
}

func rewritten(c *chart.Chart, prefix string, rewrite func(string, []byte) []byte) *chart.Chart {
	clone := &chart.Chart{Metadata: c.Metadata, Values: c.Values, Files: c.Files}
	for _, file := range c.Templates {
		if source := rewrite(path.Join(prefix, file.Name), file.Data); source != nil {
			clone.Templates = append(clone.Templates, &chart.File{Name: file.Name, Data: source})
		}
	}
	for _, sub := range c.Dependencies() {
		clone.AddDependency(rewritten(sub, path.Join(prefix, "charts", sub.Name()), rewrite))
	}
	return clone
}

func unchanged(_ string, source []byte) []byte { return source }

// render returns the input and the documents of one template.
func (f fixture) render(t testing.TB, template string) (locate.Input, []locate.Document) {
	t.Helper()
	in, err := f.input()
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := in.Render(t.Context(), unchanged)
	if err != nil {
		t.Fatal(err)
	}
	return in, documents(template, rendered[template])
}

func documents(template, text string) []locate.Document {
	var all []locate.Document
	for _, span := range yamldoc.Split(text) {
		all = append(all, locate.Document{Template: template, Text: strings.TrimSpace(span.Of(text))})
	}
	return all
}

func field(name string) fieldpath.Path { return fieldpath.Resolve(nil, name) }

// describe gives a place as "file:line «marked» = rendered <- values file:line path".
func describe(place finding.Place) string {
	var parts []string
	if s := place.Source; s != nil {
		parts = append(parts, fmt.Sprintf("%s:%d", strings.TrimPrefix(s.File, "chart/"), s.Line))
		if s.Column > 0 {
			parts = append(parts, "«"+string([]rune(s.Excerpt)[s.Column-1:s.EndColumn-1])+"»")
		}
		if s.RenderedAs != "" {
			parts = append(parts, "= "+s.RenderedAs)
		}
	}
	if v := place.Value; v != nil {
		parts = append(parts, fmt.Sprintf("<- %s:%d %s", strings.TrimPrefix(v.File, "chart/"), v.Line, v.Path))
	}
	for _, line := range place.Rendered {
		if line.Marked {
			parts = append(parts, fmt.Sprintf("rendered %d: %s", line.Number, line.Text))
		}
	}
	return strings.Join(parts, " ")
}

func expect(t *testing.T, place finding.Place, want string) {
	t.Helper()
	if got := describe(place); got != want {
		t.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

func archive(t *testing.T, name string, content files) string {
	t.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	tarred := tar.NewWriter(zipped)
	for file, text := range content {
		header := &tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(text))}
		if err := tarred.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		if _, err := tarred.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := tarred.Close(); err != nil {
		t.Fatal(err)
	}
	if err := zipped.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}
