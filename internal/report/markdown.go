package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// Text from a result appears only as code, where GitHub finds no markup, links, mentions or issue numbers.

const (
	// maxMarkdown leaves room for the closing lines in a comment's 65,536 characters. A job summary may be larger.
	maxMarkdown = 64_000
	// maxMarkdownTable keeps most of the room for the findings.
	maxMarkdownTable = 20_000
	maxCodeBlock     = 6_000
	maxCodeSpan      = 200
)

// markdownPage takes pieces while they fit.
type markdownPage struct {
	text strings.Builder
	cuts []string
}

// fill adds pieces until the page would pass limit, and records how many of noun were left out.
func (m *markdownPage) fill(pieces []string, limit int, noun string) {
	for i, piece := range pieces {
		if m.text.Len()+len(piece) > limit {
			m.cuts = append(m.cuts, counted(len(pieces)-i, noun))
			return
		}
		m.text.WriteString(piece)
	}
}

func markdownReport(d digest) string {
	verdict := d.summary()
	var page markdownPage
	fmt.Fprintf(&page.text, "## chartcheck: %s\n\n%s.\n", verdict.word, verdict.reason)
	if len(d.results) > 0 && d.OfReleases {
		page.text.WriteString(
			"\n| Target | Release | Action | Version | Created | Changed | Deleted | From | Verdict |\n")
		page.text.WriteString("| --- | --- | --- | --- | --: | --: | --: | --- | --- |\n")
		page.fill(releaseRows(d), maxMarkdownTable, "table row")
	} else if len(d.results) > 0 {
		page.text.WriteString("\n| Verdict | Chart | Values | Action | Target | Helm | Errors | Warnings |\n")
		page.text.WriteString("| --- | --- | --- | --- | --- | --- | --: | --: |\n")
		page.fill(markdownRows(d.results), maxMarkdownTable, "table row")
	}
	if kinds := d.unknownKinds(); len(kinds) > 0 {
		page.text.WriteString("\n" + codeBlock(strings.Join(kinds, "\n")))
	}
	page.fill(markdownUnchecked(d), maxMarkdown, "unchecked result")
	page.fill(markdownFindings(d), maxMarkdown, "finding")
	if afterwards := d.afterwards(); afterwards != "" {
		page.text.WriteString("\n" + codeSpan(afterwards) + "\n")
	}
	if explored := d.explored(); explored != "" {
		page.text.WriteString("\n" + explored + "\n")
	}
	if d.OfReleases {
		page.fill(releaseRemarks(d), maxMarkdown, "remark")
		page.diffs(d)
	} else {
		page.fill(markdownOutcomes(d), maxMarkdown, "upgrade outcome")
	}
	if notes := d.hiddenNotes(); notes != "" {
		page.text.WriteString("\n" + codeSpan(notes) + "\n")
	}
	if len(page.cuts) > 0 {
		fmt.Fprintf(&page.text,
			"\n**Left out to fit GitHub's size limit:** %s. The text and JSON reports have everything.\n",
			strings.Join(page.cuts, ", "))
	}
	return page.text.String()
}

// markdownRows puts the passes last, so that they are the first to be cut.
func markdownRows(results []*finding.Result) []string {
	var faults, passes []string
	for _, result := range results {
		var cells []string
		for _, cell := range settingCells(result) {
			cells = append(cells, tableCell(cell))
		}
		rest := " | " + strings.Join(append(cells, countCells(result)...), " | ") + " |\n"
		if verdict := verdictOf(result); verdict == finding.Pass {
			passes = append(passes, "| pass"+rest)
		} else {
			faults = append(faults, "| **"+string(verdict)+"**"+rest)
		}
	}
	return slices.Concat(faults, passes)
}

func markdownUnchecked(d digest) (pieces []string) {
	for _, same := range lists.GroupBy(d.unchecked, uncheckedCause) {
		pieces = append(pieces, "\n**chartcheck could not check** "+codeSpan(label(same[0]))+andOthers(same)+"\n\n"+
			codeBlock(Inert(uncheckedCause(same[0]))))
	}
	return pieces
}

func markdownFindings(d digest) (pieces []string) {
	for _, g := range d.shown() {
		var p printer
		p.finding(d, d.withRepoPaths(g), false)
		at := d.locate(g.results[0], g.Source)
		pieces = append(pieces, fmt.Sprintf("\n**%s** %s%s\n\n%s", g.Severity, codeSpan(g.Rule),
			prefixed(" in ", codeSpan(position(at.path, at.line))), codeBlock(p.String())))
	}
	return pieces
}

func markdownOutcomes(d digest) (pieces []string) {
	for _, result := range d.results {
		var p printer
		p.changes(result, "changes:", d.Verbose)
		p.repairs(result, "repairs:")
		p.block("diff:", result.Diff, diffStyles)
		if text := p.String(); text != "" {
			pieces = append(pieces, "\n**What happens to** "+codeSpan(label(result))+"\n\n"+codeBlock(text))
		}
	}
	return pieces
}

func tableCell(text string) string {
	return strings.ReplaceAll(codeSpan(text), "|", `\|`)
}

func codeSpan(text string) string {
	text = clip(strings.TrimSpace(oneLine(text)), maxCodeSpan)
	if text == "" {
		return ""
	}
	fence := fenceFor(text, "`")
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// codeBlock takes text that is already escaped.
func codeBlock(text string) string {
	text = strings.TrimRight(text, "\n")
	if len(text) > maxCodeBlock {
		text = strings.ToValidUTF8(text[:maxCodeBlock], "") + "\n… cut to fit GitHub's size limit"
	}
	fence := fenceFor(text, "```")
	return fence + "text\n" + text + "\n" + fence + "\n"
}

// fenceFor lengthens a run of backticks until text cannot close it.
func fenceFor(text, fence string) string {
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}
