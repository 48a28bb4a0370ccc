package locate

import (
	"strings"
	"unicode/utf8"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

const (
	// maxRenderedAs counts runes.
	maxRenderedAs = 60
	contextLines  = 2
)

// templateSource names a template's file. It is nil if the chart has no such file.
func (s *sources) templateSource(template string) *finding.Source {
	file, found := s.templateFile(template)
	if !found {
		return nil
	}
	return &finding.Source{File: s.shown(file)}
}

// sourceAt describes a location in a template. hidden says what must not be shown of its line.
// The result is nil if the file that the user would open is not the one that Helm ran.
func (s *sources) sourceAt(at trace.Location, hidden func(line yamldoc.Span) []yamldoc.Span) *finding.Source {
	file, found := s.templateFile(at.Template)
	if !found || file.text() != at.Source {
		return nil
	}
	return s.openChartFile(file).source(at.Span, hidden(yamldoc.LineAt(at.Source, at.Start)))
}

// textFile is a chart file or a values file, as a report shows it.
type textFile struct {
	sources     *sources
	shown, text string
	// private is set for a file that lies outside the chart.
	private bool
}

func (s *sources) openChartFile(file chartFile) textFile {
	return textFile{sources: s, shown: s.shown(file), text: file.text(), private: s.isOutside(file)}
}

func (s *sources) openValuesFile(file File) textFile {
	return textFile{sources: s, shown: file.Name, text: strings.TrimPrefix(string(file.Data), "\ufeff")}
}

// source marks as much of a span as lies on its first line.
func (f textFile) source(span yamldoc.Span, hidden []yamldoc.Span) *finding.Source {
	source := &finding.Source{File: f.shown, Line: yamldoc.LineNumber(f.text, span.Start)}
	if f.private {
		return source
	}
	line := yamldoc.LineAt(f.text, span.Start)
	span = yamldoc.Span{Start: min(span.Start, line.End), End: min(span.End, line.End)}.Trim(f.text)
	hidden = f.sources.withSecrets(f.text, hidden)
	source.Excerpt = mask(f.text, line, hidden)
	if span.Start < span.End {
		column := func(offset int) int {
			return 1 + utf8.RuneCountInString(mask(f.text, yamldoc.Span{Start: line.Start, End: offset}, hidden))
		}
		source.Column = column(span.Start)
		source.EndColumn = column(span.End)
	}
	return source
}

// mayShowOutput is false if the chart links to a file outside itself: any template can print that
// file, in any encoding.
func (s *sources) mayShowOutput() bool { return len(s.outsideFiles()) == 0 }

func (s *sources) renderedAs(text string, span yamldoc.Span, hidden []yamldoc.Span) string {
	if !s.mayShowOutput() {
		return ""
	}
	lineEnd := max(span.Start, yamldoc.LineAt(text, span.Start).End)
	firstLine := yamldoc.Span{Start: span.Start, End: min(span.End, lineEnd)}
	shown := mask(text, firstLine, s.withSecrets(text, hidden))
	if runes := []rune(shown); len(runes) > maxRenderedAs {
		return string(runes[:maxRenderedAs]) + "..."
	}
	return shown
}

// renderedLines returns the lines around an offset of a rendered document.
func (s *sources) renderedLines(text string, offset int, hidden []yamldoc.Span) []finding.RenderedLine {
	if !s.mayShowOutput() {
		return nil
	}
	lines, marked := yamldoc.Lines(text), yamldoc.LineNumber(text, offset)
	var rendered []finding.RenderedLine
	for number := max(1, marked-contextLines); number <= min(len(lines), marked+contextLines); number++ {
		shown := mask(text, lines[number-1], s.withSecrets(text, hidden))
		rendered = append(rendered, finding.RenderedLine{Number: number, Text: shown, Marked: number == marked})
	}
	return rendered
}
