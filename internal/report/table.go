package report

import (
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// WriteTable writes a line for each result, and nothing when there are none.
func WriteTable(w io.Writer, r Report) error {
	if len(r.Results) == 0 {
		return nil
	}
	rows := [][]string{{"VERDICT", "CHART", "VALUES", "ACTION", "TARGET", "HELM", "ERRORS", "WARNINGS"}}
	styles := []style{bold}
	for _, result := range digestOf(r).results {
		row := append([]string{string(verdictOf(result))}, settingCells(result)...)
		rows = append(rows, append(row, countCells(result)...))
		styles = append(styles, verdictStyles[verdictOf(result)])
	}
	// text/tabwriter would count colour sequences and wide characters wrongly.
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(cmp.Or(row[i], "-"))
			widths[i] = max(widths[i], columns(row[i]))
		}
	}
	p := &printer{color: r.Color}
	for n, row := range rows {
		for i := range row[:len(row)-1] {
			row[i] += strings.Repeat(" ", widths[i]-columns(row[i]))
		}
		row[0] = p.paint(styles[n], row[0])
		p.line(strings.Join(row, "  "))
	}
	return emit(w, p.String())
}

// settingCells gives the chart, values, action, target and Helm.
func settingCells(result *finding.Result) []string {
	return []string{subject(result), strings.Join(result.Values, ", "), result.Action, target(result), result.Helm}
}

// countCells gives the errors and warnings. An unchecked result has no counts, since zeros would read as a pass.
func countCells(result *finding.Result) []string {
	if verdictOf(result) == finding.Unchecked {
		return []string{"-", "-"}
	}
	return []string{strconv.Itoa(result.Count(finding.Error)), strconv.Itoa(result.Count(finding.Warning))}
}
