package locate_test

import (
	"context"
	"testing"

	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

const testValues = `size: large
empty: ""
labels:
  tier: web
  app: shop
ports:
  - name: http
    port: 80
  - name: admin
    port: 81
extra:
  tier: db
greeting: "hello {{ .Release.Name }}"
block: |
  a: 1
`

const testHelpers = `{{- define "labels" -}}
fixed: one
{{ include "inner" .Values.labels }}
{{- end }}
{{- define "inner" -}}
tier: {{ .tier | quote }}
{{- end }}
{{- define "size" }}{{ .Values.size | trunc 63 }}{{ end }}
{{- define "print" }}{{ toYaml .value }}{{ end }}
`

func TestField(t *testing.T) {
	tests := []struct{ name, template, field, want string }{
		{"literal", "kind: A\nspec:\n  size: 3 # why\n", "spec.size", "templates/x.yaml:3 «3»"},
		{"whole object", "# note\napiVersion: v1\nkind: A\n", "", "templates/x.yaml:3 «A»"},
		{"missing field", "kind: A\nspec:\n  size: 3\n", "spec.color.shade", "templates/x.yaml:2 «spec»"},
		{"missing top-level field", "a: 1\nkind: A\n", "spec", "templates/x.yaml:2 «A»"},
		{"missing in an item", "l:\n- a: 1\n- a: 2\n", "l[1].b", "templates/x.yaml:3 «- a: 2»"},
		{"duplicate key", "a: 1\nb: 2\na: 3\n", "a", "templates/x.yaml:3 «3»"},
		{"item of a List", "kind: List\nitems:\n- a: 1\n  kind: B\n", "items[0]", "templates/x.yaml:4 «B»"},
		{"flow style", "a: {b: [x, 'y''s']}\n", "a.b[1]", "templates/x.yaml:1 «'y''s'»"},
		{"alias", "a: &base\n  b: 1\nc: *base\n", "c.b", "templates/x.yaml:2 «1»"},
		{"merge key", "a: &base\n  b: 1\nc:\n  <<: *base\n  d: 2\n", "c.b", "templates/x.yaml:2 «1»"},
		{"CRLF", "---\r\na: 1\r\n{{- if true }}\r\nb: 2\r\n{{- end }}\r\n", "b", "templates/x.yaml:4 «2»"},
		{"non-ASCII", "größe: {é: ü, b: \"ñ\"}\n", "größe.b", "templates/x.yaml:1 «\"ñ\"»"},
		{"brace before a trimmed action", "a: { {{- `b`}}: 1}\n", "a.b", "templates/x.yaml:1 «1»"},
		{"value", "spec:\n  size: {{ .Values.size }}\n", "spec.size",
			"templates/x.yaml:2 «{{ .Values.size }}» = large <- values.yaml:1 size"},
		{"unset value", "a: {{ .Values.nothing }}\nb: 1\n", "a", "templates/x.yaml:1 «{{ .Values.nothing }}»"},
		{"two values", `a: "{{ .Values.size }}:{{ .Values.labels.app }}"`, "a",
			`templates/x.yaml:1 «"{{ .Values.size }}:{{ .Values.labels.app }}"» = "large:shop"`},
		{"default not taken", `a: {{ .Values.size | default "}}" }}`, "a",
			`templates/x.yaml:1 «{{ .Values.size | default "}}" }}» = large <- values.yaml:1 size`},
		{"default taken", "a: {{ default .Values.size .Values.empty }}", "a",
			"templates/x.yaml:1 «{{ default .Values.size .Values.empty }}» = large <- values.yaml:1 size"},
		{"changed value", "a: {{ upper .Values.size }}", "a", "templates/x.yaml:1 «{{ upper .Values.size }}» = LARGE"},
		{"overwritten value", "{{ $_ := set .Values `size` `small` }}a: {{ .Values.size }}", "a",
			"templates/x.yaml:1 «{{ .Values.size }}» = small"},
		{"else if",
			"{{- if .Values.empty }}\na: 1\n{{- else if .Values.size }}\na: 1\n{{- else }}\na: 1\n{{- end }}", "a",
			"templates/x.yaml:4 «1»"},
		{"with", "{{- with .Values.labels }}\na: {{ .app }}\n{{- end }}", "a",
			"templates/x.yaml:2 «{{ .app }}» = shop <- values.yaml:5 labels.app"},
		{"range over a list", "l:\n{{- range .Values.ports }}\n- p: {{ .port }}\n{{- end }}", "l[1].p",
			"templates/x.yaml:3 «{{ .port }}» = 81 <- values.yaml:10 ports[1].port"},
		{"continue", "l:\n{{- range $i, $p := .Values.ports }}\n" +
			"{{- if eq $i 0 }}{{ continue }}{{ end }}\n- {{ $p.name }}\n{{- end }}", "l[0]",
			"templates/x.yaml:4 «{{ $p.name }}» = admin <- values.yaml:9 ports[1].name"},
		{"range over a map", "{{- range $k, $v := .Values.labels }}\n{{ $k }}: {{ $v }}\n{{- end }}", "tier",
			"templates/x.yaml:2 «{{ $v }}» = web <- values.yaml:4 labels.tier"},
		{"assignment", "{{ $a := .Values.empty }}{{ if true }}{{ $a = .Values.size }}{{ end }}\na: {{ $a }}", "a",
			"templates/x.yaml:2 «{{ $a }}» = large <- values.yaml:1 size"},
		{"toYaml", "l:\n- own: 1\n{{- toYaml .Values.ports | nindent 0 }}", "l[2].port",
			"templates/x.yaml:3 «{{- toYaml .Values.ports | nindent 0 }}» = port: 81 <- values.yaml:10 ports[1].port"},
		{"parent of toYaml", "m:\n  {{- toYaml .Values.labels | nindent 2 }}", "m.missing",
			"templates/x.yaml:1 «m» <- values.yaml:3 labels"},
		{"toJson", "m: {{ toJson .Values.labels }}", "m.tier",
			`templates/x.yaml:1 «{{ toJson .Values.labels }}» = "tier":"web" <- values.yaml:4 labels.tier`},
		{"merge", "{{ merge (dict) .Values.extra .Values.labels | toYaml }}", "tier",
			"templates/x.yaml:1 «{{ merge (dict) .Values.extra .Values.labels | toYaml }}» = " +
				"tier: db <- values.yaml:12 extra.tier"},
		{"tpl", "a: {{ tpl .Values.greeting . }}", "a",
			"templates/x.yaml:1 «{{ tpl .Values.greeting . }}» = hello first <- values.yaml:13 greeting"},
		{"YAML in a string", "m:\n{{ tpl .Values.block . | indent 2 }}", "m.a",
			"templates/x.yaml:2 «{{ tpl .Values.block . | indent 2 }}» = a: 1 <- values.yaml:15 block"},
		{"include", "m:\n  {{- include `labels` . | nindent 2 }}", "m.fixed", "templates/_helpers.tpl:2 «one»"},
		{"nested include", "m:\n  {{- include `labels` . | nindent 2 }}", "m.tier",
			`templates/_helpers.tpl:6 «{{ .tier | quote }}» = "web" <- values.yaml:4 labels.tier`},
		{"template", `{{ template "labels" . }}`, "fixed", "templates/_helpers.tpl:2 «one»"},
		{"piped include", "{{ . | include `labels` }}", "fixed", "templates/_helpers.tpl:2 «one»"},
		{"include in a variable", "{{ $l := include `labels` . }}m:{{ $l | nindent 2 }}", "m.fixed",
			"templates/_helpers.tpl:2 «one»"},
		{"include through fromYaml", "{{ include `labels` . | fromYaml | toYaml }}", "fixed",
			"templates/_helpers.tpl:2 «one»"},
		{"include of a scalar", "a: {{ include `size` . | quote }}", "a",
			"templates/x.yaml:1 «{{ include `size` . | quote }}» = \"large\" <- values.yaml:1 size"},
		{"include with a dict", "{{ include `print` (dict `value` .Values.labels) }}", "app",
			"templates/_helpers.tpl:9 «{{ toYaml .value }}» = app: shop <- values.yaml:5 labels.app"},
		{"include in a checksum", "a: {{ include `size` . | sha256sum | trunc 4 }}\n" +
			"{{ if eq (include `size` .) `large` }}b: 1{{ end }}", "b",
			"templates/x.yaml:2 «1»"},
		{"include of a file", "a: {{ include (print $.Template.BasePath `/other.yaml`) . | b64enc }}\nb: 1", "b",
			"templates/x.yaml:2 «1»"},
		{"value set by another file", "{{ if .Values.flag }}\na: 1\nb: 1\n{{ else }}\na: 1\n{{ end }}", "a",
			"templates/x.yaml:2 «1»"},
		{"beside a random value", "kind: A\nmetadata:\n  name: {{ randAlpha 20 }}\nl:\n" +
			"- a: {{ randAlpha 20 }}\n  b: 1\n- a: {{ randAlpha 20 }}\n  b: 1", "l[1].b",
			"templates/x.yaml:8 «1»"},
		{"random block scalar", "kind: A\na: |\n  {{ randAlpha 20 }}", "a", "templates/x.yaml:2 «|»"},
		{"marker characters in the text", "a: \"\ufdd0\"\nb: 1", "b", "templates/x.yaml:0 rendered 2: b: 1"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			in, docs := fixture{files: files{
				"values.yaml":            testValues,
				"templates/_helpers.tpl": testHelpers,
				"templates/other.yaml":   "kind: Other",
				"templates/z.yaml":       "{{ $_ := set .Values `flag` true }}",
				"templates/x.yaml":       test.template,
			}}.render(t, mainTemplate)
			expect(t, locate.New(in).Field(t.Context(), docs[0], field(test.field)), test.want)
		})
	}
}

func TestKeyMarksTheKey(t *testing.T) {
	in, docs := fixture{files: files{"templates/x.yaml": "spec:\n  sise: 3"}}.render(t, mainTemplate)
	expect(t, locate.New(in).Key(t.Context(), docs[0], field("spec.sise")), "templates/x.yaml:2 «sise»")
}

func TestRandomFieldShowsTheValueThatWasSent(t *testing.T) {
	in, docs := fixture{files: files{"templates/x.yaml": "kind: A\nid: {{ randAlpha 20 }}"}}.render(t, mainTemplate)
	sent := docs[0].Text[len("kind: A\nid: "):]
	place := locate.New(in).Field(t.Context(), docs[0], field("id"))
	expect(t, place, "templates/x.yaml:2 «{{ randAlpha 20 }}» = "+sent)
}

func TestOccurrenceTellsTwinsApart(t *testing.T) {
	const template = "kind: A\n---\nkind: B\n--- # again\nkind: A\n---\nkind: A"
	in, docs := fixture{files: files{"templates/x.yaml": template}}.render(t, mainTemplate)
	docs[3].Occurrence = 2
	expect(t, locate.New(in).Field(t.Context(), docs[0], nil), "templates/x.yaml:1 «A»")
	expect(t, locate.New(in).Field(t.Context(), docs[3], nil), "templates/x.yaml:7 «A»")
}

func TestPostRenderedDocument(t *testing.T) {
	in, _ := fixture{files: files{"templates/x.yaml": `kind: A
metadata:
  name: a
edited: {{ 1 }}
removed: 1
items:
- name: own
  port: 1
`}}.render(t, mainTemplate)
	const sent = "added: 1\nedited: 2\nitems:\n- name: sidecar\n  port: 1\n- name: own\n  port: 1\n" +
		"kind: A\nmetadata:\n  name: a"
	tests := []struct{ template, field, want string }{
		{mainTemplate, "items[1].port", "templates/x.yaml:8 «1»"},
		{"", "items[1].port", "templates/x.yaml:8 «1»"},
		{mainTemplate, "items[0].port", "templates/x.yaml:0 rendered 5:   port: 1"},
		{mainTemplate, "edited", "templates/x.yaml:0 rendered 2: edited: 2"},
		{"demo/generated.yaml", "added", "rendered 1: added: 1"},
	}
	for _, test := range tests {
		doc := locate.Document{Template: test.template, Text: sent}
		expect(t, locate.New(in).Field(t.Context(), doc, field(test.field)), test.want)
	}
}

func TestCRDFileIsNotRendered(t *testing.T) {
	in, _ := fixture{files: files{"crds/y.yaml": "kind: A\n---\n\nkind: B\nnote: '{{ x }}'\n"}}.render(t, mainTemplate)
	in.Render = nil
	doc := locate.Document{Template: "demo/crds/y.yaml", Text: "kind: B\nnote: '{{ x }}'"}
	expect(t, locate.New(in).Field(t.Context(), doc, field("note")), "crds/y.yaml:5 «'{{ x }}'»")
}

func TestOnlyTheNeededTemplatesRunOnce(t *testing.T) {
	templates := files{"templates/x.yaml": "a: 1\nb: 2", "templates/other.yaml": "c: 3"}
	in, docs := fixture{files: templates}.render(t, mainTemplate)
	render, ran := in.Render, 0
	in.Render = func(ctx context.Context, rewrite func(string, []byte) []byte) (map[string]string, error) {
		rendered, err := render(ctx, rewrite)
		ran += len(rendered)
		return rendered, err
	}
	locator := locate.New(in)
	locator.Field(t.Context(), docs[0], field("a"))
	locator.Field(t.Context(), docs[0], field("b"))
	if ran != 1 {
		t.Errorf("%d templates ran, want 1", ran)
	}
}
