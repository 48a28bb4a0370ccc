package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// maxExcerptPart bounds, in runes, the marked span and the text on each side of it.
const maxExcerptPart = 120

// excerptLine is a numbered line, with carets under span unless that is empty.
type excerptLine struct {
	number              int
	before, span, after string
	remark              string
}

func (p *printer) finding(d digest, g *group, isNew bool) {
	accent := severityStyles[g.Severity]
	mark := ""
	if isNew {
		mark = p.paint(bold, "new") + " "
	}
	p.paragraph()
	p.line(mark, p.paint(accent, oneLine(string(g.Severity)+"["+g.Rule+"]")), p.paint(bold, ": "+oneLine(g.Message)))

	// A template that is not the user's is shown below their own line.
	shown, arrow := g.Place, "-->"
	if g.Template != nil {
		shown.Source, arrow = g.Template, "via"
	}
	title, excerpt := excerptOf(shown)
	gutter := 2
	for _, line := range excerpt {
		gutter = max(gutter, len(strconv.Itoa(line.number))+1)
	}
	margin := strings.Repeat(" ", gutter)
	if g.Template != nil && g.Source != nil {
		p.line(margin, p.paint(blue, "-->"), " ", oneLine(position(g.Source.File, g.Source.Line)))
	}
	if title != "" {
		p.line(margin, p.paint(blue, arrow), " ", oneLine(title))
	}
	if len(excerpt) > 0 {
		p.line(margin, p.paint(blue, " |"))
	}
	for _, line := range excerpt {
		p.line(p.paint(blue, fmt.Sprintf("%*d |", gutter, line.number)),
			prefixed(" ", line.before+line.span+line.after))
		if line.span != "" {
			carets := strings.Repeat("^", max(1, columns(line.span))) + prefixed(" ", line.remark)
			p.line(margin, p.paint(blue, " |"), " ", strings.Repeat(" ", columns(line.before)), p.paint(accent, carets))
		}
	}
	for _, f := range d.facts(g) {
		p.line(margin, p.paint(blue, " ="), " ", p.paint(bold, f.name+":"), prefixed(" ", f.lines[0]))
		for _, line := range f.lines[1:] {
			p.line(prefixed(margin+strings.Repeat(" ", len(" = : ")+len(f.name)), line))
		}
	}
}

// excerptOf prefers the author's line. The title says so when the lines are rendered ones,
// whose numbers are not the file's.
func excerptOf(place finding.Place) (title string, excerpt []excerptLine) {
	source := place.Source
	if source != nil {
		title = position(source.File, source.Line)
		if source.Line > 0 && source.Excerpt != "" {
			line := markSpan(source.Line, source.Excerpt, source.Column, source.EndColumn)
			if source.RenderedAs != "" {
				line.remark = "rendered as " + oneLine(strconv.Quote(clip(source.RenderedAs, maxExcerptPart)))
			}
			return title, []excerptLine{line}
		}
	}
	if len(place.Rendered) == 0 {
		return title, nil
	}
	for _, rendered := range place.Rendered {
		line := markSpan(rendered.Number, rendered.Text, 0, 0)
		if !rendered.Marked {
			line = excerptLine{number: line.number, before: line.before + line.span + line.after}
		}
		excerpt = append(excerpt, line)
	}
	return strings.TrimSpace(title + " (rendered lines)"), excerpt
}

// markSpan marks the whole line but its indentation when the columns are not within it.
func markSpan(number int, text string, column, endColumn int) excerptLine {
	runes := []rune(strings.TrimRightFunc(text, unicode.IsSpace))
	start, end := column-1, min(endColumn-1, len(runes))
	if start < 0 || start >= len(runes) {
		start, end = len(runes)-len([]rune(strings.TrimSpace(text))), len(runes)
	} else if end <= start {
		end = start + 1
	}
	before := string(runes[:start])
	if start > maxExcerptPart {
		before = "…" + string(runes[start-maxExcerptPart:start])
	}
	return excerptLine{
		number: number,
		before: oneLine(before),
		span:   oneLine(clip(string(runes[start:end]), maxExcerptPart)),
		after:  oneLine(clip(string(runes[end:]), maxExcerptPart)),
	}
}
