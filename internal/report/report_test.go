package report

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func TestNoFormatPassesOnCommandsOrControls(t *testing.T) {
	r, anywhere := hostileReport(t), regexp.MustCompile(`##\w*\[`)
	writers := map[string]func(io.Writer) error{
		"table":     func(w io.Writer) error { return emit(w, Table(r)) },
		"json line": func(w io.Writer) error { return WriteJSONLine(w, r) },
		"watch": func(w io.Writer) error {
			return emit(w, Watch(r.Results[:1], reportOf(t, resultWith())))
		},
	}
	for _, format := range Formats() {
		writers[format] = func(w io.Writer) error { return Write(w, format, r) }
	}
	for name, write := range writers {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			if err := write(&out); err != nil {
				t.Fatal(err)
			}
			expectContains(t, out.String(), "boom")
			for line := range strings.Lines(out.String()) {
				command := strings.HasPrefix(strings.TrimSpace(line), "::") && name != "github"
				control := strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' })
				if command || control || anywhere.MatchString(line) || !utf8.ValidString(line) {
					t.Errorf("unsafe line %q", line)
				}
			}
		})
	}
}

func TestWriteErrors(t *testing.T) {
	reader, closed := io.Pipe()
	expect(t, reader.Close(), nil)
	for _, format := range Formats() {
		if err := Write(closed, format, matrixReport(t)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
	if err := Write(io.Discard, "toml", Report{}); err == nil || !strings.Contains(err.Error(), "text, json") {
		t.Errorf("unknown format: got %v", err)
	}
}

func TestJSONLine(t *testing.T) {
	var out strings.Builder
	r := Report{Results: []finding.Result{{Chart: "<a&b>", Verdict: finding.Pass}}}
	expect(t, WriteJSONLine(&out, r), nil)
	expect(t, WriteJSONLine(&out, Report{}), nil)
	expect(t, out.String(), `{"version":1,"results":[{"chart":"<a&b>","verdict":"pass","findings":[]}]}
{"version":1,"results":[]}
`)
}

func TestJSONAndYAMLLoseNothing(t *testing.T) {
	f := sizeError()
	f.Message = strings.ToValidUTF8(hostile, "") + "\U000e0041"
	r := reportOf(t, resultWith(f))
	var fromJSON, fromYAML jsonReport
	expect(t, json.Unmarshal([]byte(written(t, "json", r)), &fromJSON), nil)
	expect(t, yaml.Unmarshal([]byte(written(t, "yaml", r)), &fromYAML), nil)
	expect(t, fromJSON, jsonReport{Version: 1, Results: r.Results})
	expect(t, fromYAML, fromJSON)
}

func TestAProminentNoteIsNeverFolded(t *testing.T) {
	main := bare(finding.Note, "not-checked", "the main thing")
	main.Prominent = true
	r := reportOf(t, resultWith(main, bare(finding.Note, "not-checked", "a detail")))
	for _, format := range []string{"text", "markdown", "github"} {
		text := written(t, format, r)
		if !strings.Contains(text, "the main thing") || strings.Contains(text, "a detail") {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}

func TestEveryReportIsKnownForOne(t *testing.T) {
	reports := []Report{reportOf(t), reportOf(t, resultWith()), reportOf(t, uncheckedResult()), matrixReport(t)}
	for _, format := range Formats() {
		for _, r := range reports {
			if text := written(t, format, r); !IsReport([]byte(text)) {
				t.Errorf("not known for %s:\n%s", format, text)
			}
		}
	}
	for _, text := range []string{"name: chartcheck\nversion: 1\n", `{"version": 1}`, "# results"} {
		expect(t, IsReport([]byte(text)), false)
	}
}
