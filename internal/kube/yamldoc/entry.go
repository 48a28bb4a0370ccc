package yamldoc

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These pass over an anchor or tag, and then over the quoted text.
var (
	doubleQuoted = regexp.MustCompile(`(?s)^[^"]*"?(?:[^"\\]|\\.)*"?`)
	singleQuoted = regexp.MustCompile(`^[^']*'?(?:[^']|'')*'?`)
)

// Entry is where a key with its value, or a list item, is written.
type Entry struct {
	// Start and KeyEnd enclose the key, or an item's dash.
	Start, KeyEnd int
	// ValueStart and ValueEnd enclose a scalar, or the first line of a map or list.
	ValueStart, ValueEnd int
	// Scalar is false for a map or list.
	Scalar bool
}

// Key is the span of the key, or of an item's dash.
func (e Entry) Key() Span { return Span{e.Start, e.KeyEnd} }

// Value is the span of a scalar, or of the first line of a map or list.
func (e Entry) Value() Span { return Span{e.ValueStart, e.ValueEnd} }

func (d *Document) entry(m member) Entry {
	e := Entry{Start: d.start(m), ValueStart: d.offset(m.value)}
	e.Scalar = m.value.Kind == yaml.ScalarNode || m.value.Kind == yaml.AliasNode
	switch {
	case m.key != nil:
		e.KeyEnd = min(d.scalarEnd(m.key, e.Start, e.Start), e.ValueStart)
	case e.Start < e.ValueStart:
		e.KeyEnd = e.Start + 1
	}
	e.KeyEnd = max(e.KeyEnd, e.Start)
	e.ValueStart = max(e.ValueStart, e.KeyEnd)
	if e.Scalar {
		e.ValueEnd = d.scalarEnd(m.value, e.ValueStart, e.Start)
	} else {
		e.ValueEnd = max(e.ValueStart, LineAt(d.Text, e.ValueStart).End)
	}
	return e
}

func (d *Document) start(m member) int {
	if m.key != nil {
		return d.offset(m.key)
	}
	start := d.offset(m.value)
	if before := strings.TrimRight(d.Text[:start], " \t\r\n"); m.dashed && strings.HasSuffix(before, "-") {
		return len(before) - 1
	}
	return start
}

func (d *Document) offset(node *yaml.Node) int {
	if node.Line < 1 || node.Line > len(d.lineStarts) {
		return len(d.Text)
	}
	offset := d.lineStarts[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.Text[offset:])
		offset += size
	}
	return offset
}

// scalarEnd works out what the parser does not record. owner is the start of the scalar's entry.
func (d *Document) scalarEnd(node *yaml.Node, start, owner int) int {
	text := d.Text[start:]
	switch {
	case node.Kind == yaml.AliasNode:
		return min(start+len("*")+len(node.Value), len(d.Text))
	case node.Style == 0 && node.Anchor == "" && strings.HasPrefix(text, node.Value):
		return start + len(node.Value)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return start + len(doubleQuoted.FindString(text))
	case node.Style&yaml.SingleQuotedStyle != 0:
		return start + len(singleQuoted.FindString(text))
	}
	return d.blockEnd(start, owner)
}

// blockEnd takes in the following lines that are indented further than the line of the owner.
func (d *Document) blockEnd(start, owner int) int {
	ownerLine := LineAt(d.Text, owner)
	depth := len(d.Text[ownerLine.Start:owner])
	if owner == start {
		depth = indentation(d.Text[ownerLine.Start:ownerLine.End])
	}
	end := max(start, LineAt(d.Text, start).End)
	offset := end
	for line := range strings.Lines(d.Text[end:]) {
		if strings.TrimSpace(line) != "" {
			if indentation(line) <= depth {
				break
			}
			end = offset + len(strings.TrimRight(line, "\r\n"))
		}
		offset += len(line)
	}
	return end
}

func indentation(line string) int {
	return len(line) - len(strings.TrimLeft(line, " "))
}

// Shift returns the entry as it would be with that many more bytes before it.
func (e Entry) Shift(by int) Entry {
	return Entry{e.Start + by, e.KeyEnd + by, e.ValueStart + by, e.ValueEnd + by, e.Scalar}
}
