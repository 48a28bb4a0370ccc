package locate_test

import (
	"os"
	"path/filepath"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

// helmError locates the error that Helm 3 gives for the chart.
func helmError(t *testing.T, f fixture) finding.Place {
	t.Helper()
	var rendered map[string]string
	in, err := f.input()
	if err == nil {
		rendered, err = in.Render(t.Context(), unchanged)
	}
	if err == nil {
		_, _, err = releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	}
	if err == nil {
		t.Fatal("Helm accepts the chart")
	}
	t.Log(err)
	return locate.New(in).HelmError(t.Context(), err.Error())
}

const failingHelpers = `{{ define "nil" }}
{{ .Values.a.b }}
{{ end }}
{{ define "fail" }}
{{ if false }}{{ fail "bad" }}{{ end }}
{{ printf "%s" "bad" | fail }}
{{ end }}
{{ define "broken" }}
a: 1
 b: 2
{{ end }}
{{ define "sound" }}b: 2{{ end }}`

func TestTemplateErrors(t *testing.T) {
	tests := []struct{ name, template, want string }{
		{"unknown function", "a: 1\nb: {{ nope }}", "templates/x.yaml:2 «b: {{ nope }}»"},
		{"unclosed action", "a: {{ .Values.a\n\n", "templates/x.yaml:1 «a: {{ .Values.a»"},
		{"nil pointer", "a: 1\né: {{ 1 }} {{ .Values.a.b }}", "templates/x.yaml:2 «{{ .Values.a.b }}»"},
		{"in a helper", `{{ include "nil" . }}`, "templates/_h.tpl:2 «{{ .Values.a.b }}»"},
		{"in tpl", "\n{{ tpl `{{ .Values.a.b }}` . }}", "templates/x.yaml:2 «{{ tpl `{{ .Values.a.b }}` . }}»"},
		{"required", "\na: {{ required `cannot load values.yaml: ` .Values.a }}",
			"templates/x.yaml:2 «{{ required `cannot load values.yaml: ` .Values.a }}»"},
		{"fail in a helper", `{{ include "fail" . }}`, `templates/_h.tpl:6 «{{ printf "%s" "bad" | fail }}»`},
		{"scanner error in a later document",
			"a: 1\n---\n{{- range until 3 }}\nk{{ . }}: 1\n{{- end }}\nb: {{ `x: y` }}\n",
			"templates/x.yaml:6 «b: {{ `x: y` }}» = b: x: y rendered 4: b: x: y"},
		{"parser error", "a:\n    b: 1\n  c: 2\nd: 1", "templates/x.yaml:2 «b: 1» rendered 3:   c: 2"},
		{"missing colon", "a: 1\nb\n\n\nc: 1", "templates/x.yaml:2 «b» rendered 2: b"},
		{"open quote", "a: 1\nb: \"x\nc: 1\nd: 1", `templates/x.yaml:2 «b: "x» rendered 2: b: "x`},
		{"open bracket", "a: 1\nb: [x,\n  y\nd: 1", "templates/x.yaml:2 «b: [x,» rendered 2: b: [x,"},
		{"broken helper", `{{ include "broken" . }}`, "templates/_h.tpl:10 «b: 2» rendered 2:  b: 2"},
		{"helper indented wrongly", "a: 1\n{{ include `sound` . | indent 2 }}",
			"templates/x.yaml:2 «{{ include `sound` . | indent 2 }}» = b: 2 rendered 2:   b: 2"},
		{"mistyped annotation", "metadata:\n  annotations:\n    a: x\n    b: [x]",
			"templates/x.yaml:4 «b: [x]» rendered 4:     b: [x]"},
		{"no object", "a: 1\n---\n# note\ntext", "templates/x.yaml:4 «text» rendered 2: text"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			templates := files{"templates/x.yaml": test.template, "templates/_h.tpl": failingHelpers}
			expect(t, helmError(t, fixture{files: templates}), test.want)
		})
	}
}

func TestChartErrors(t *testing.T) {
	const schema = `{"properties": {"l": {"items": {"type": "integer"}}, "m": {"additionalProperties": false}}}`
	library := archive(t, "lib", files{"Chart.yaml": chartYAML("lib"), "templates/_h.tpl": failingHelpers})
	tests := []struct {
		name string
		fixture
		want string
	}{
		{"values.yaml", fixture{files: files{"values.yaml": "a: 1\nb: c: d\n"}}, "values.yaml:2 «b: <hidden>»"},
		{"values of a subchart",
			fixture{files: files{"charts/s/Chart.yaml": chartYAML("sub"), "charts/s/values.yaml": "a: b: c"}},
			"charts/s/values.yaml:1 «a: <hidden>»"},
		{"values file",
			fixture{valueFiles: []locate.File{valuesFile("f.yaml", "\ufeff---\r\na:\r\n  - 1\r\n  b: 2\r\n")}},
			"f.yaml:4 «b: <hidden>»"},
		{"mistyped metadata", fixture{files: files{"Chart.yaml": chartYAML("demo") + "keywords: x"}},
			"Chart.yaml:4 «keywords: x»"},
		{"invalid metadata", fixture{files: files{"Chart.yaml": "name: demo\nversion: one"}}, "Chart.yaml:2 «one»"},
		{"schema", fixture{files: files{"values.schema.json": schema, "values.yaml": "l:\n- 1\n- x"}},
			"values.yaml:3 «x» <- values.yaml:3 l[1]"},
		{"schema and flag",
			fixture{files: files{"values.schema.json": schema}, set: map[string]any{"m": map[string]any{"x": 1}}},
			"<- :0 m.x"},
		{"schema of a subchart", fixture{files: files{
			"charts/s/Chart.yaml": chartYAML("sub"), "charts/s/values.schema.json": schema,
			"values.yaml": "sub:\n  m:\n    x: 1",
		}}, "values.yaml:3 «x» <- values.yaml:3 sub.m.x"},
		{"packed helper", fixture{files: files{"charts/lib.tgz": library, "templates/x.yaml": `{{ include "nil" . }}`}},
			`templates/x.yaml:1 «{{ include "nil" . }}»`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { expect(t, helmError(t, test.fixture), test.want) })
	}
}

func TestErrorTexts(t *testing.T) {
	in, _ := fixture{files: files{
		"Chart.yaml":       chartYAML("demo") + "kubeVersion: '>2'\ndependencies:\n- name: a\n- name: b\n",
		"crds/y.yaml":      "metadata: {name: one}\n---\nmetadata: {name: two}\nspec:\n  scope: Wide\n",
		"templates/x.yaml": `{{ include "nil" . }}`,
		"templates/_h.tpl": failingHelpers,
	}}.input()
	const helm4Trace = `demo/templates/x.yaml:1:3
  executing "demo/templates/x.yaml" at <include "nil" .>:
    error calling include:
demo/templates/_h.tpl:2:10
  executing "nil" at <.Values.a.b>:
    nil pointer evaluating interface {}.b`
	for message, want := range map[string]string{
		helm4Trace: "templates/_h.tpl:2 «{{ .Values.a.b }}»",
		"chart requires kubeVersion: >2 " +
			"which is incompatible with Kubernetes v1.37.2": "Chart.yaml:4 «'>2'»",
		"found in Chart.yaml, but missing in charts/ directory: b": "Chart.yaml:7 «b»",
		"failed to install CRD crds/y.yaml: resources are empty":   "crds/y.yaml:0",
		`failed to install CRD crds/y.yaml: ` +
			`CustomResourceDefinition "two" is invalid: spec.scope: x`: "crds/y.yaml:5 «Wide»",
		"parse error at (demo/templates/x.yaml:99): far past the end": "",
		"something else": "",
	} {
		expect(t, locate.New(in).HelmError(t.Context(), message), want)
	}
}

func TestChartThatGaveNoFilesIsReadFromDisk(t *testing.T) {
	in := locate.Input{Root: "chart", Dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(in.Dir, "values.yaml"), []byte("a: 1\n\tb: 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const message = "cannot load values.yaml: error converting YAML to JSON: " +
		"yaml: line 2: found a tab character that violates indentation"
	expect(t, locate.New(in).HelmError(t.Context(), message), "values.yaml:2 «b: <hidden>»")
}

func FuzzHelmError(f *testing.F) {
	f.Add("parse error at (demo/templates/x.yaml:1): x", "a: {{ b")
	f.Add("execution error at (demo/templates/x.yaml:1:4): x", "kind: Secret\ndata: {{ fail `x` }}")
	f.Add("cannot load values.yaml: cannot unmarshal string into Go struct field .a.b of type x", "a: {b: c}")
	f.Add("values don't meet the specifications of the schema(s) in the following chart(s):\n"+
		"demo:\n- at '/a/0': x", "a: [1]")
	f.Add(`failed to install CRD crds/y.yaml: "n" is invalid: a.b`, "metadata: {name: n}\na: 1")
	f.Fuzz(func(t *testing.T, message, text string) {
		in := locate.Input{Files: []locate.File{valuesFile("Chart.yaml", chartYAML("demo"))}}
		for _, name := range []string{"values.yaml", "templates/x.yaml", "crds/y.yaml"} {
			in.Files = append(in.Files, valuesFile(name, text))
		}
		describe(locate.New(in).HelmError(t.Context(), message))
	})
}
