package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type jsonReport struct {
	Version int              `json:"version"`
	Results []finding.Result `json:"results"`
}

// WriteJSONLine writes the json report on one line.
func WriteJSONLine(w io.Writer, r Report) error {
	return emitJSON(w, jsonReportOf(r), "")
}

func jsonReportOf(r Report) jsonReport {
	results := append([]finding.Result{}, r.Results...)
	for i := range results {
		if results[i].Findings == nil {
			results[i].Findings = []finding.Finding{}
		}
	}
	return jsonReport{Version: 1, Results: results}
}

func emitJSON[T jsonReport | sarifLog | []gitlabIssue](w io.Writer, document T, indent string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(document); err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	return emit(w, inertJSON(encoded.String()))
}

// inertJSON respells what a terminal or a GitHub log would act on. It can only stand inside strings,
// so a parser reads the same values.
func inertJSON(encoded string) string {
	var b strings.Builder
	for _, r := range encoded {
		if unicode.IsGraphic(r) || r == '\n' {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return strings.ReplaceAll(b.String(), "##[", `##\u005b`)
}
