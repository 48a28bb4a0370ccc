package yamldoc

import (
	"strings"
	"unicode"
)

// Span is a range of bytes. End is one past it.
type Span struct{ Start, End int }

// Of returns the part of the text that the span covers.
func (s Span) Of(text string) string { return text[s.Start:s.End] }

// Overlaps reports whether the spans share a byte.
func (s Span) Overlaps(other Span) bool { return max(s.Start, other.Start) < min(s.End, other.End) }

// Shift returns the span as it would be with that many more bytes before it.
func (s Span) Shift(by int) Span { return Span{s.Start + by, s.End + by} }

// LineAt returns the line that holds the offset, without its line ending.
func LineAt(text string, offset int) Span {
	start := strings.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(text[start:], "\n")
	return Span{start, start + len(strings.TrimSuffix(line, "\r"))}
}

// LineNumber counts lines from 1, as editors do.
func LineNumber(text string, offset int) int {
	return strings.Count(text[:offset], "\n") + 1
}

// Lines returns every line, without its line ending.
func Lines(text string) []Span {
	var lines []Span
	offset := 0
	for line := range strings.Lines(text) {
		lines = append(lines, Span{offset, offset + len(strings.TrimRight(line, "\r\n"))})
		offset += len(line)
	}
	return lines
}

// Trim returns the span without the white space at its ends.
func (s Span) Trim(text string) Span {
	s.End = s.Start + len(strings.TrimRightFunc(s.Of(text), unicode.IsSpace))
	s.Start = s.End - len(strings.TrimLeftFunc(s.Of(text), unicode.IsSpace))
	return s
}
