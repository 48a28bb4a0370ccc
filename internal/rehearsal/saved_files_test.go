package rehearsal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// form is a way to save a YAML file, which moves its lines down by shift.
type form struct {
	save  func(string) string
	shift int
}

func forms() map[string]form {
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	return map[string]form{
		"plain":           {func(text string) string { return text }, 0},
		"CRLF":            {crlf, 0},
		"BOM":             {func(text string) string { return "\ufeff" + text }, 0},
		"no last newline": {strings.TrimSpace, 0},
		"markers":         {func(text string) string { return "---\n" + text + "\n...\n" }, 1},
		"non-ASCII":       {func(text string) string { return "# größe 大小 🙂\n\n" + text }, 2},
		"all of it at once": {func(text string) string { return "\ufeff" + crlf("--- # größe\n# 大小\n"+text+"\n---\n") },
			2},
	}
}

// wantPlaces wants one error, in the template's line, that comes from the value's line.
func wantPlaces(t *testing.T, result finding.Result, template, value string) {
	t.Helper()
	if faults(result) != "invalid-object" || result.Findings[0].Source == nil || result.Findings[0].Value == nil {
		t.Fatalf("want one invalid object with its places, got %s", asJSON(t, result))
	}
	source, set := result.Findings[0].Source, result.Findings[0].Value
	got := fmt.Sprintf("%s:%d %s:%d %q", filepath.Base(source.File), source.Line, filepath.Base(set.File), set.Line,
		source.Excerpt)
	if want := fmt.Sprintf("%s %s %q", template, value, "  size: {{ .Values.widget.size }}"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	session := newSession(t)
	template, definition := widget("{{ .Values.widget.size }}")+"\n", widgets("type: integer")
	const values = "other: null\nwidget:\n  size: groß\n"
	for name, form := range forms() {
		for _, helm := range []int{3, 4} {
			t.Run(fmt.Sprintf("%s, Helm %d", name, helm), func(t *testing.T) {
				inTemplate := fmt.Sprintf("a wïdget.yaml:%d", 5+form.shift)
				chart := files{"Chart.yaml": form.save(chartYAML), "templates/a wïdget.yaml": form.save(template),
					"values.yaml": form.save(values)}
				outside := files{"my crds.yaml": form.save(definition), "my values.yaml": form.save(values)}.
					write(t, t.TempDir())

				request := onBlank(chart.chart(t), helm)
				request.Cluster.CRDs = []string{filepath.Join(outside, "my crds.yaml")}
				wantPlaces(t, session.check(t, request), inTemplate, fmt.Sprintf("values.yaml:%d", 3+form.shift))

				request = onBlank(chart.withCRDs(form.save(definition)).chart(t), helm)
				request.Ops[0].Release.Chart.Values.Files = []string{filepath.Join(outside, "my values.yaml")}
				wantPlaces(t, session.check(t, request), inTemplate, fmt.Sprintf("my values.yaml:%d", 3+form.shift))
			})
		}
	}

	t.Run("values in UTF-16", func(t *testing.T) {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(values)
		if err != nil {
			t.Fatal(err)
		}
		request := onBlank(files{"templates/w.yaml": template}.withCRDs(definition).chart(t), 3)
		outside := files{"wide.yaml": wide}.write(t, t.TempDir())
		request.Ops[0].Release.Chart.Values.Files = []string{filepath.Join(outside, "wide.yaml")}
		wantPlaces(t, session.check(t, request), "w.yaml:5", "wide.yaml:3")
	})

	t.Run("anchors and files of comments", func(t *testing.T) {
		const comments = "# nothing yet\n"
		request := onBlank(files{
			"values.yaml":      "base: &base\n  size: big\nwidget:\n  <<: *base\n",
			"templates/w.yaml": template, "templates/empty.yaml": comments,
			"crds/w.yaml": comments + "---\n" + definition,
		}.chart(t), 3)
		outside := files{"empty.yaml": comments}.write(t, t.TempDir())
		request.Ops[0].Release.Chart.Values.Files = []string{filepath.Join(outside, "empty.yaml")}
		wantPlaces(t, session.check(t, request), "w.yaml:5", "values.yaml:2")
	})

	t.Run("symbolic links", func(t *testing.T) {
		request := onBlank(files{"shared/w.txt": template, "templates/NOTES.txt": ""}.chart(t), 3)
		chart := &request.Ops[0].Release.Chart
		links := files{"real/crds.yaml": definition, "real/values.txt": values}.write(t, t.TempDir())
		dir := chart.Source.Ref
		for link, to := range map[string]string{
			dir + "/templates/w.yaml": "../shared/w.txt", links + "/chart": dir, links + "/crds": "real",
			links + "/linked.yaml": "real/values.txt",
		} {
			if err := os.Symlink(to, link); err != nil {
				t.Skipf("needs symbolic links: %v", err)
			}
		}
		chart.Source.Ref, chart.Values.Files = links+"/chart", []string{links + "/linked.yaml"}
		request.Cluster.CRDs = []string{links + "/crds"}
		wantPlaces(t, session.check(t, request), "w.yaml:5", "linked.yaml:3")
	})
}
