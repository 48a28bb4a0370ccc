package report

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// Table has a line for each result.
func Table(r Report) string {
	rows := [][]string{{"VERDICT", "CHART", "VALUES", "ACTION", "TARGET", "HELM", "ERRORS", "WARNINGS"}}
	for _, result := range digestOf(r).results {
		row := append([]string{string(verdictOf(result))}, settingCells(result)...)
		rows = append(rows, append(row, countCells(result)...))
	}
	p := &printer{color: r.Color}
	p.table(rows)
	return p.String()
}

// table takes rows that start with a verdict. text/tabwriter would count colour sequences and wide characters wrongly.
func (p *printer) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(cmp.Or(row[i], "-"))
			widths[i] = max(widths[i], columns(row[i]))
		}
	}
	for _, row := range rows {
		accent := cmp.Or(verdictStyles[finding.Verdict(row[0])], bold)
		for i := range row[:len(row)-1] {
			row[i] += strings.Repeat(" ", widths[i]-columns(row[i]))
		}
		row[0] = p.paint(accent, row[0])
		p.line(strings.Join(row, "  "))
	}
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
