package locate_test

import (
	"testing"

	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

func valuesFile(name, text string) locate.File { return locate.File{Name: name, Data: []byte(text)} }

func TestValuePrecedence(t *testing.T) {
	one, two := valuesFile("one.yaml", "w:\n  size: 1\n"), valuesFile("two.yaml", "\n\nw:\n  size: 1\n")
	size := map[string]any{"w": map[string]any{"size": int64(1)}}
	tests := []struct {
		name string
		fixture
		want string
	}{
		{"default", fixture{}, " = 0 <- values.yaml:2 w.size"},
		{"last file", fixture{valueFiles: []locate.File{one, two, valuesFile("three.yaml", "w: {other: 1}")}},
			" = 1 <- two.yaml:4 w.size"},
		{"set flag", fixture{valueFiles: []locate.File{one}, set: size}, " = 1 <- :0 w.size"},
		{"stored release", fixture{stored: size}, " = 1"},
		{"BOM, CRLF and marker",
			fixture{valueFiles: []locate.File{valuesFile("f.yaml", "\ufeff# é\r\n---\r\nw:\r\n  size: 1\r\n")}},
			" = 1 <- f.yaml:4 w.size"},
		{"anchor", fixture{valueFiles: []locate.File{valuesFile("f.yaml", "base: &b\n  size: 1\nw: *b\n")}},
			" = 1 <- f.yaml:2 w.size"},
		{"document that Helm 3 ignores",
			fixture{valueFiles: []locate.File{valuesFile("f.yaml", "w: {size: 1}\n---\nw: {size: 2}\n")}},
			" = 1 <- f.yaml:1 w.size"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.files = files{"values.yaml": "w:\n  size: 0\n", "templates/x.yaml": "a: {{ .Values.w.size }}"}
			in, docs := test.render(t, mainTemplate)
			place := locate.New(in).Field(t.Context(), docs[0], field("a"))
			expect(t, place, "templates/x.yaml:1 «{{ .Values.w.size }}»"+test.want)
		})
	}
}

func TestSubcharts(t *testing.T) {
	const template = "own: {{ .Values.own }}\nset: {{ .Values.set }}\nglobal: {{ .Values.global.g }}"
	const values = "own: 1\nset: 1\nglobal:\n  g: 1\n"
	f := fixture{files: files{
		"Chart.yaml": chartYAML("demo") + `dependencies:
- {name: sub, version: 1.0.0, alias: old}
- {name: sub, version: 2.x, alias: new}
`,
		"values.yaml":                    "old:\n  set: 2\n  global: {g: 2}\nglobal:\n  g: 3\n",
		"charts/folder/Chart.yaml":       chartYAML("sub"),
		"charts/folder/values.yaml":      values,
		"charts/folder/templates/y.yaml": template,
		"charts/sub-2.0.0.tgz": archive(t, "sub", files{
			"Chart.yaml":  "apiVersion: v2\nname: sub\nversion: 2.0.0",
			"values.yaml": values, "templates/y.yaml": "\n" + template,
		}),
	}}
	tests := []struct{ alias, field, want string }{
		{"old", "own", "charts/folder/templates/y.yaml:1 «{{ .Values.own }}» = 1 <- charts/folder/values.yaml:1 own"},
		{"old", "set", "charts/folder/templates/y.yaml:2 «{{ .Values.set }}» = 2 <- values.yaml:2 old.set"},
		{"old", "global", "charts/folder/templates/y.yaml:3 «{{ .Values.global.g }}» = 3 <- values.yaml:5 global.g"},
		{"new", "set", "charts/sub-2.0.0.tgz/templates/y.yaml:3 «{{ .Values.set }}» = 1 " +
			"<- charts/sub-2.0.0.tgz/values.yaml:2 set"},
	}
	for _, test := range tests {
		in, docs := f.render(t, "demo/charts/"+test.alias+"/templates/y.yaml")
		expect(t, locate.New(in).Field(t.Context(), docs[0], field(test.field)), test.want)
	}
}

func TestFileNames(t *testing.T) {
	for root, want := range map[string]string{
		".":                    "templates/x.yaml",
		"../my chart.tgz":      "../my chart.tgz/templates/x.yaml",
		"oci://registry/chart": "oci://registry/chart/templates/x.yaml",
	} {
		in := locate.Input{Root: root, Files: []locate.File{{Name: "templates/x.yaml"}}}
		expect(t, locate.New(in).File(mainTemplate), want+":0")
		expect(t, locate.New(in).File("demo/templates/none.yaml"), "")
	}
}
