package locate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
)

func expectNoSecret(t *testing.T, place finding.Place) {
	t.Helper()
	shown := fmt.Sprint(place.Source, place.Rendered)
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, "aHVudGVyMg") {
		t.Errorf("a secret value is shown: %s", shown)
	}
}

func TestSecretValuesAreNeverShown(t *testing.T) {
	for _, template := range []string{
		"kind: Secret\nstringData:\n  p: hunter2\ntype: x",
		"kind: Secret\nstringData:\n  p: hunter2\n  p: other\ntype: x",
		"kind: Secret\nstringData:\n  p: |\n    a: hunter2\n    hunter2\ntype: x",
		"kind: Secret\ndata:\n  p: {{ .Values.p | b64enc }}",
		"kind: Secret\ndata:\n  p: {{ .Values.none | default \"hunter2\" | b64enc | quote }}",
		"kind: Secret\ndata: {{ .Values.p }}",
		"kind: Secret\nstringData:\n  {{- toYaml .Values | nindent 2 }}",
		"kind: Secret\nstringData: {{ dict `p` `hunter2` | toYaml | nindent 2 }}",
		"kind: Secret\nnote: &p hunter2\nstringData:\n  p: *p",
		"{kind: Secret, stringData: {a: hunter2, b: hunter2}}",
		"{{ dict `kind` `Secret` `data` (dict `p` (b64enc `hunter2`)) | toYaml }}",
		"kind: List\nitems:\n- kind: Secret\n  stringData:\n    p: hunter2",
	} {
		chartFiles := files{"values.yaml": "p: hunter2", "templates/x.yaml": template}
		in, docs := fixture{files: chartFiles}.render(t, mainTemplate)
		untraced := in
		untraced.Render = nil
		doc, err := yamldoc.Parse(docs[0].Text)
		if err != nil {
			t.Fatal(err)
		}
		fieldpath.Walk(doc.Data(), func(path fieldpath.Path, _ any) bool {
			expectNoSecret(t, locate.New(in).Field(t.Context(), docs[0], path))
			expectNoSecret(t, locate.New(untraced).Field(t.Context(), docs[0], path))
			return true
		})
	}
}

func TestSecretKeepsItsLines(t *testing.T) {
	in, docs := fixture{files: files{
		"values.yaml":      "p: hunter2",
		"templates/x.yaml": "kind: Secret\ntype: Opaque\ndata:\n  a: hunter2\n  b: {{ .Values.p }}",
	}}.render(t, mainTemplate)
	for name, want := range map[string]string{
		"type":   "templates/x.yaml:2 «Opaque»",
		"data.a": "templates/x.yaml:4 «<hidden>»",
		"data.b": "templates/x.yaml:5 «{{ .Values.p }}» = <hidden> <- values.yaml:1 p",
	} {
		expect(t, locate.New(in).Field(t.Context(), docs[0], field(name)), want)
	}
}

func TestSecretValuesAreNotShownForHelmErrors(t *testing.T) {
	for _, template := range []string{
		"kind: Secret\nstringData:\n  a: hunter2\n  b: hunter2: x\n  c: hunter2",
		"kind: Secret\nstringData:\n  a: {{ \"x\\nhunter2\" }}\n  c: hunter2",
		"kind: Secret\nstringData:\n  a: hunter2{{ .Values.a.b | default `hunter2` }}",
	} {
		place := helmError(t, fixture{files: files{"templates/x.yaml": template}})
		if expectNoSecret(t, place); place.Source == nil || place.Source.Line == 0 {
			t.Errorf("no line for %q", template)
		}
	}
}

func TestLinksOutOfTheChartAreNotShown(t *testing.T) {
	const template = "a: {{ 1 }}"
	for target, want := range map[string]string{
		"../inside.txt":     "templates/x.yaml:1 «{{ 1 }}» = 1",
		"../../outside.txt": "templates/x.yaml:1",
	} {
		in, docs := fixture{files: files{"templates/x.yaml": template}}.render(t, mainTemplate)
		in.Dir = filepath.Join(t.TempDir(), "chart")
		templates := filepath.Join(in.Dir, "templates")
		if err := os.MkdirAll(templates, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(templates, target), []byte(template), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, filepath.Join(templates, "x.yaml")); err != nil {
			t.Fatal(err)
		}
		expect(t, locate.New(in).Field(t.Context(), docs[0], field("a")), want)
	}
}
