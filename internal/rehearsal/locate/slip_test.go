package locate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

const (
	slipHelpers = `{{- define "labels" -}}
app: shop
tier: web
{{- end }}
{{- define "probe" -}}
httpGet:
  {{- toYaml .Values.labels | indent 2 }}
{{- end }}
{{- define "broken" -}}
a: 1
 b: 2
{{- end }}
{{- define "misspelt" -}}
nmae: shop
{{- end }}`
	slipValues = `labels: {app: shop, tier: web}
list: [a, b]
field: |
  {{- if .Values.list }}
  port: 1
  {{- end }}
  nested:
    port: 1
    name: {{ .Chart.Name }}
syntax: |
  a: {{ .Chart.Name }}
    b: 2
action: |
  a: 1
  b: {{ .Values.no.such }}
demand: |
  a: 1
  b: {{ required "give b" .Values.b }}
structured:
  a: 1
  b: "{{ .Values.nor.this }}"
`
	deployment = "apiVersion: apps/v1\nkind: Deployment\n"
)

func slipChart(template string) fixture {
	return fixture{files: files{
		"templates/x.yaml": template, "templates/_h.tpl": slipHelpers, "values.yaml": slipValues,
		"files/sound.yaml": "a: 1\nb: {{ .Chart.Name }}\n",
		"files/text.yaml":  "a: 1\nb: {{ .Values.not.there }}\n",
	}}
}

func expectLines(t *testing.T, place finding.Place, want string) {
	t.Helper()
	got := fmt.Sprintf("%s:%d", filepath.Base(place.Source.File), place.Source.Line)
	if place.Value != nil {
		got += fmt.Sprintf(" <- %d", place.Value.Line)
	}
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSlipsThatBreakTheYAML(t *testing.T) {
	for _, test := range []struct{ name, template, want string }{
		{"indent for nindent", "metadata:\n  labels:\n    {{- include `labels` . | indent 4 }}", "x.yaml:5"},
		{"no nindent", "metadata:\n  labels:\n    {{- toYaml .Values.labels }}\n  name: a", "x.yaml:5"},
		{"indent in a helper", "spec:\n  {{- include `probe` . | nindent 2 }}", "_h.tpl:7"},
		{"a dash after a condition",
			"spec:\n  {{- if true -}}\n  replicas: 1\n  {{- end }}\n  paused: true", "x.yaml:4"},
		{"a dash after an end", "spec:\n  {{- if true }}\n  replicas: 1\n  {{- end -}}\n  paused: true", "x.yaml:6"},
		{"a dash after a value", "metadata:\n  name: {{ .Chart.Name -}}\n  namespace: a", "x.yaml:4"},
		{"a dash before a value", "metadata:\n  name: {{- .Chart.Name }}\n  namespace: a", "x.yaml:4"},
		{"a dash below a block's header", "data:\n  a: |\n    x\n  b: |\n{{- `y` | indent 4 }}\n  c: d", "x.yaml:7"},
		{"a parent far above", "spec:\n  replicas: 1\nselector:\n    matchLabels:\n" +
			"      a: b\n      c: d\n      e: f\n  paused: true", "x.yaml:5"},
		{"a first key without its colon", "spec:\n  selector\n    matchLabels: {}", "x.yaml:4"},
		{"no toYaml before a key", "metadata:\n  labels:\n    {{ .Values.labels }}\n    a: b", "x.yaml:5"},
		{"in a loop",
			"metadata:\n  labels:\n    a: b\n    {{- range .Values.list }}\n      x{{ . }}: c\n    {{- end }}",
			"x.yaml:7"},
		{"in a value", "spec:\n  {{- tpl .Values.syntax . | nindent 2 }}", "x.yaml:4 <- 12"},
		{"an action in a value", "{{ tpl .Values.action . }}", "x.yaml:3 <- 15"},
		{"required in a value", "{{ tpl .Values.demand . }}", "x.yaml:3 <- 18"},
		{"an action in a map of values", "{{ tpl (toYaml .Values.structured) . }}", "x.yaml:3 <- 21"},
		{"an action in a file", "{{ tpl (.Files.Get `files/text.yaml`) . }}", "text.yaml:2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			expectLines(t, helmError(t, slipChart(deployment+test.template)), test.want)
		})
	}
}

func TestSlipsThatMoveAField(t *testing.T) {
	const selector = "spec:\n  selector:\n    matchLabels:\n      {{- include `labels` . | nindent 4 }}\n" +
		"  template:\n    metadata:\n      labels: {app: shop}"
	for _, test := range []struct{ name, template, field, want string }{
		{"the stray key", deployment + selector, "spec.selector.tier", "x.yaml:6"},
		{"what it left empty", deployment + selector, "spec.selector", "x.yaml:6"},
		{"what no longer agrees", deployment + selector, "spec.template.metadata.labels", "x.yaml:6"},
		{"another fault beside it", deployment + selector + "\n  replicas: -1", "spec.replicas", "x.yaml:10"},
		{"in a custom resource",
			"apiVersion: a.io/v1\nkind: A\nspec:\n  tags:\n    {{- include `labels` . | nindent 2 }}",
			"spec.tier", "x.yaml:5"},
		{"a helper's own misspelling", deployment + "metadata:\n  {{- include `misspelt` . | nindent 2 }}",
			"metadata.nmae", "_h.tpl:14"},
		{"the key that a misspelling stands for", deployment + "spec:\n  paused: true\n  selectr: {}",
			"spec.selector", "x.yaml:5"},
		{"a sound key like the missing one", deployment + "spec:\n  minReplicas: 1", "spec.maxReplicas", "x.yaml:3"},
		{"a line of a file", "kind: A\n{{ tpl (.Files.Get `files/sound.yaml`) . }}", "b", "sound.yaml:2"},
		{"a list without toYaml", deployment + "metadata:\n  finalizers:\n    {{ .Values.list }}",
			"metadata.finalizers", "x.yaml:5"},
		{"a helper that fromYaml cannot read",
			deployment + "spec:\n  {{- include `broken` . | fromYaml | toYaml | nindent 2 }}",
			"spec.Error", "_h.tpl:11"},
		{"the second of two equal lines in a value", "kind: A\nspec:\n  {{- tpl .Values.field . | nindent 2 }}",
			"spec.nested.port", "x.yaml:3 <- 8"},
		{"a computed line in a value", "kind: A\nspec:\n  {{- tpl .Values.field . | nindent 2 }}",
			"spec.nested.name", "x.yaml:3 <- 9"},
	} {
		t.Run(test.name, func(t *testing.T) {
			in, docs := slipChart(test.template).render(t, mainTemplate)
			find := locate.New(in).Field
			if strings.HasSuffix(test.field, "tier") || strings.HasSuffix(test.field, "nmae") {
				find = locate.New(in).Key
			}
			expectLines(t, find(t.Context(), docs[0], field(test.field)), test.want)
		})
	}
}

func TestAPackedLocalDependencyIsShownWhereItIsEdited(t *testing.T) {
	t.Chdir(t.TempDir())
	library := files{"Chart.yaml": chartYAML("lib"), "templates/_h.tpl": slipHelpers}
	in, docs := fixture{files: files{
		"Chart.yaml":       chartYAML("demo") + "dependencies: [{name: lib, repository: 'file://../lib'}]",
		"charts/lib.tgz":   archive(t, "lib", library),
		"templates/x.yaml": "{{ include `labels` . }}",
	}}.render(t, mainTemplate)
	for onDisk, want := range map[string]string{
		slipHelpers: "lib/templates/_h.tpl", "\n" + slipHelpers: "chart/charts/lib.tgz/templates/_h.tpl",
	} {
		if err := os.MkdirAll("lib/templates", 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile("lib/templates/_h.tpl", []byte(onDisk), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := locate.New(in).Field(t.Context(), docs[0], field("tier")).Source; got.File != want || got.Line != 3 {
			t.Errorf("got %s:%d, want %s:3", got.File, got.Line, want)
		}
	}
}
