package reads_test

import (
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/render"
)

func chart(name, template string, subcharts ...*render.Part) *render.Part {
	return &render.Part{
		Name: name, Subcharts: subcharts, Templates: []render.File{
			{Name: "templates/all.yaml", Data: []byte(template)},
		},
	}
}

func path(dotted string) fieldpath.Path {
	return fieldpath.Keys(strings.Split(dotted, ".")...)
}

func expect(t *testing.T, top *reads.Chart, read, unread string) {
	t.Helper()
	for want, paths := range map[bool]string{true: read, false: unread} {
		for dotted := range strings.FieldsSeq(paths) {
			if got := top.Reads(path(dotted)); got != want {
				t.Errorf("%s is read: got %v, want %v", dotted, got, want)
			}
		}
	}
}

func TestWhatATemplateReads(t *testing.T) {
	for _, c := range []struct{ template, read, unread string }{
		{`plain`, ``, `a`},
		{`{{ .Values.a.b }}`, `a a.b a.b.c`, `a.c b`},
		{`{{ if false }}{{ $.Values.a.b }}{{ else }}{{ (.Values.a).c }}{{ end }}`, `a.b a.c`, `a.d`},
		{`{{ with .Values.a }}{{ .b }}{{ else }}{{ .Values.c }}{{ end }}`, `a.b c`, `a.c b`},
		{`{{ if .Values.a }}on{{ end }}`, `a.any`, `b`},
		{`{{ toYaml .Values.a }}{{ .Values.a.b }}`, `a.c.d`, `b`},
		{`{{ range $k, $v := .Values.a }}{{ $v.b }}{{ end }}`, `a.x.c`, `b`},
		{`{{ range list .Values.a .Values.b }}{{ .c }}{{ end }}`, `a.c b.c`, `a.d`},
		{`{{ index .Values "a-b" "c" }}{{ get .Values.d "e" }}`, `a-b.c d.e`, `a-b.d d.f`},
		{`{{ index .Values.a .Values.which }}`, `a.x which`, `b`},
		{`{{ index .Values (printf "%sImage" "web") }}`, `anything`, ``},
		{`{{ dig "a" "b" .Values.c .Values.AsMap }}{{ hasKey .Values.d "e" }}`, `a.b c d.e`, `a.c d.f`},
		{`{{ (.Values.a | default .Values.b).c }}`, `a.c b.c`, `a.d b.d`},
		{`{{ $x := .Values.a }}{{ range until 2 }}{{ $x.b }}{{ $x = $.Values.c }}{{ end }}`, `a.b c.b`, `a.c`},
		{`{{ $x := .Values.a }}{{ if true }}{{ $x := .Values.b }}{{ end }}{{ $x.c }}`, `a.c`, `a.d`},
		{`{{ define "h" }}{{ .v.b }}{{ .top.Values.c }}{{ end }}{{ include "h" (dict "v" .Values.a "top" $) }}`,
			`a.b c`, `a.c`},
		{`{{ define "h" }}{{ index (first .).Values (index . 1) }}{{ end }}{{ template "h" list . "a" }}`, `a`, `b`},
		{`{{ define "x.a" }}{{ .Values.a }}{{ end }}{{ define "y" }}{{ toYaml . }}{{ end }}
			{{ include (printf "%s.a" .Chart.Name) . }}`, `a`, `b`},
		{`{{ define "unused" }}{{ .Values.a }}{{ end }}`, ``, `a`},
		{`{{ define "h" }}{{ include "h" (dict "a" . "b" .) }}{{ end }}{{ include "h" .Values.a }}`, `a.x`, `b`},
		{`{{ (merge (dict "x" 1) .).Values.a }}`, `a`, `b`},
		{`{{ $d := dict }}{{ $_ := merge $d .Values.a }}{{ $_ := set $d "k" .Values.b }}{{ $d.k.c }}`, `a.x b.c`, `c`},
		{`{{ tpl "{{ .Values.a }}" . }}`, `a`, `b`},
		{`{{ tpl (printf "{{ .Values.%s }}" "a") . }}`, `a b`, ``},
		{`{{ $d := dict "k" "a" }}{{ $_ := set $d "k" "b" }}{{ index .Values $d.k }}`, `b`, ``},
		{`{{ toJson . }}`, `a`, ``},
		{`{{ .Values.YAML }}`, `a`, ``},
		{`{{ does not parse`, `a`, ``},
	} {
		t.Run(c.template, func(t *testing.T) { expect(t, reads.Of(chart("demo", c.template), nil), c.read, c.unread) })
	}
}

func TestTplReadsWhatTheValuesAndFilesName(t *testing.T) {
	demo := chart("demo", `{{ tpl .Values.banner . }}`)
	demo.Defaults = map[string]any{"banner": "{{ .Values.a }}", "alert": "{{ $labels.pod }}"}
	demo.Files = []render.File{{Name: "files/app.conf", Data: []byte("{{ .Values.b }}")}}
	expect(t, reads.Of(demo, map[string]any{"list": []any{"{{ .Values.c }}"}}), "a b c", "d")
}

func TestSubcharts(t *testing.T) {
	demo := chart("demo", `{{ .Subcharts.store.Values.port }}`,
		chart("cache", `{{ .Values.size }}{{ .Values.global.region }}`), chart("plain", `{{ .Values.a }}`))
	demo.Dependencies = []render.Dependency{{
		Name: "cache", Alias: "store", Condition: "store.enabled, caching",
		ImportValues: []any{"data", map[string]any{"child": "shared.ports", "parent": "ports"}},
	}}
	expect(t, reads.Of(demo, nil),
		"store.size store.port store.enabled caching tags.any global.region store.global.region plain.a "+
			"store.exports.data.x store.shared.ports.x",
		"size cache.size store.other global.zone store.global.zone plain.b")
}

func TestNearest(t *testing.T) {
	top := reads.Of(chart("demo", `{{ .Values.image.tag }}{{ .Values.replicas }}{{ .Values.a.on }}{{ .Values.b.on }}`),
		nil)
	for unread, want := range map[string]string{
		"replica": "replicas", "image.tags": "image.tag", "tag": "image.tag", "image.replicas": "replicas",
		"on": "", "other": "",
	} {
		if got := top.Nearest(path(unread)).String(); got != want {
			t.Errorf("%s: got %q, want %q", unread, got, want)
		}
	}
}
