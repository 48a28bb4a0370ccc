package locate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

// generator writes random charts in which every key is unique, and records where each is written.
// Values are drawn from two words, so that a wrong lead would often pass for a right one.
type generator struct {
	*rand.Rand
	lines   map[string][]string
	source  map[string]string
	value   map[string]string
	helpers int
}

func (g *generator) write(file, format string, args ...any) string {
	g.lines[file] = append(g.lines[file], fmt.Sprintf(format, args...))
	return fmt.Sprintf("chart/%s:%d", file, len(g.lines[file]))
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) newKey() string {
	key := fmt.Sprintf("k%d", len(g.source))
	g.source[key] = ""
	return key
}

// newValue sets a key in a map of its own, and returns the map's name.
func (g *generator) newValue(key string) string {
	g.write("values.yaml", "m%s:", key)
	g.value[key] = g.write("values.yaml", "  %s: %s", key, g.pick("one", "twö"))
	return "$.Values.m" + key
}

func (g *generator) block(file string, indent, depth int) {
	pad := strings.Repeat(" ", indent)
	for range 1 + g.IntN(4) {
		key := g.newKey()
		choices := 12
		if depth == 0 {
			choices = 7
		}
		switch g.IntN(choices) {
		case 0:
			g.source[key] = g.write(file, "%s%s: %s", pad, key,
				g.pick("é", `"a b"`, "[1, 2]", "{{ `{{` | quote }}", "{{ $.Values.none }}"))
		case 1:
			g.source[key] = g.write(file, "%s%s: {{ %s.%s %s }}", pad, key, g.newValue(key), key,
				g.pick("", "| quote", "| default `one`"))
		case 2:
			g.source[key] = g.write(file, "{{- toYaml %s | nindent %d }}", g.newValue(key), indent)
		case 3:
			g.write(file, "{{- range $k, $v := %s }}", g.newValue(key))
			g.source[key] = g.write(file, "%s{{ $k }}: {{ %s }}", pad, g.pick("$v", "."))
			g.write(file, "{{- end }}")
		case 4:
			g.write(file, "{{- /* a comment")
			g.write(file, "over two lines */}}")
			g.source[key] = g.write(file, "%s%s: |", pad, key)
			g.write(file, "%s  k0: not a key", pad)
		case 5:
			g.write(file, "{{- with %s }}{{ $v := .%s }}", g.newValue(key), key)
			g.source[key] = g.write(file, "%s%s: {{ $v }}", pad, key)
			g.write(file, "{{- end }}")
		case 6:
			g.source[key] = g.write(file, "%s%s: {{ include %q $ | %s | quote }}", pad, key, g.helper(0),
				g.pick("sha256sum", "b64enc", "len", "fromYaml | len"))
		case 7:
			g.source[key] = g.write(file, "%s%s:", pad, key)
			g.block(file, indent+2, depth-1)
		case 8:
			g.write(file, "{{%s if %s }}", g.pick("", "-"), g.pick("true", "false", "$.Values.none"))
			g.block(file, indent, depth-1)
			g.write(file, "{{%s else }}", g.pick("", "-"))
			g.block(file, indent, depth-1)
			g.write(file, "{{- end }}")
		case 9:
			g.source[key] = g.write(file, "%s%s:", pad, key)
			g.write(file, "{{- range $i := until 3 }}{{ if eq $i 1 }}{{ %s }}{{ end }}", g.pick("break", "continue"))
			g.write(file, "%s-", pad)
			g.block(file, indent+2, depth-1)
			g.write(file, "{{- end }}")
		default:
			g.write(file, "{{- include %q $ %s | nindent %d }}",
				g.helper(depth-1), g.pick("", "| trim", "| fromYaml | toYaml"), indent)
		}
	}
}

func (g *generator) helper(depth int) string {
	g.helpers++
	name := fmt.Sprintf("h%d", g.helpers)
	file := "templates/_" + name + ".tpl"
	g.write(file, "{{- define %q }}", name)
	key := g.newKey()
	g.source[key] = g.write(file, "%s: 1", key)
	if depth > 0 {
		g.block(file, 0, depth)
	}
	g.write(file, "{{- end }}")
	return name
}

func TestGeneratedCharts(t *testing.T) {
	for seed := range uint64(150) {
		g := &generator{
			Rand:  rand.New(rand.NewPCG(seed, 0)),
			lines: map[string][]string{}, source: map[string]string{}, value: map[string]string{},
		}
		g.block("templates/x.yaml", 0, 3)
		f, newline := fixture{files: files{}}, g.pick("\n", "\r\n")
		for name, lines := range g.lines {
			f.files[name] = strings.Join(lines, newline) + newline
		}
		in, docs := f.render(t, mainTemplate)
		expectSameOutput(t, in)
		doc, err := yamldoc.Parse(docs[0].Text)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		locator := locate.New(in)
		fieldpath.Walk(doc.Data(), func(path fieldpath.Path, data any) bool {
			if len(path) == 0 || path[len(path)-1].IsIndex {
				return true
			}
			key, place := path[len(path)-1].Key, locator.Field(t.Context(), docs[0], path)
			if got := fmt.Sprintf("%s:%d", place.Source.File, place.Source.Line); got != g.source[key] {
				t.Errorf("seed %d: %s is at %s, want %s", seed, path, got, g.source[key])
			}
			if want := g.value[key]; want != "" &&
				(place.Value == nil || fmt.Sprintf("%s:%d", place.Value.File, place.Value.Line) != want) {
				t.Errorf("seed %d: %s is set at %v, want %s", seed, path, place.Value, want)
			} else if _, isMap := data.(map[string]any); want == "" && !isMap && place.Value != nil {
				t.Errorf("seed %d: %s is set at %v, want nowhere", seed, path, place.Value)
			}
			return true
		})
	}
}

// expectSameOutput checks that, without its markers, a traced render is the plain one.
func expectSameOutput(t *testing.T, in locate.Input) {
	t.Helper()
	plain, plainErr := in.Render(t.Context(), unchanged)
	var program trace.Program
	marked, err := in.Render(t.Context(), program.Rewrite)
	if plainErr != nil || err != nil {
		t.Fatalf("plain render: %v; traced render: %v", plainErr, err)
	}
	for name, want := range plain {
		out, err := program.Read(marked[name], in.Values, nil)
		if err != nil {
			t.Fatal(err)
		}
		if out.Text != want {
			t.Fatalf("tracing changed %s from\n%s\nto\n%s", name, want, out.Text)
		}
	}
}

// FuzzField takes the text for a file of crds/, which is located without running anything.
func FuzzField(f *testing.F) {
	f.Add("kind: Secret\ndata:\n  a: |\n    b\n", "data.a")
	f.Add("a: &x {b: [1, 'c']}\r\nd:\r\n  <<: *x\r\n", "d.b[1]")
	f.Fuzz(func(t *testing.T, text, name string) {
		locator := locate.New(locate.Input{Files: []locate.File{valuesFile("crds/y.yaml", text)}})
		for _, doc := range documents("demo/crds/y.yaml", text) {
			describe(locator.Field(t.Context(), doc, field(name)))
		}
	})
}
