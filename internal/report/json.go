package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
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
	return emit(w, respell(encoded.String(), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
}
