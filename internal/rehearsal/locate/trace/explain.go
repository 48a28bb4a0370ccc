package trace

import (
	"slices"
	"strings"
	"unicode"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// Part is the source of a part of an entry.
type Part struct {
	Location
	// Computed is set when an action wrote some of it.
	Computed bool
}

// Explanation says what wrote an entry of an Output.
type Explanation struct {
	Key Part
	// Value is set for a scalar whose source is on the line of its key, or is an action on a later one.
	Value *Part
	// Whole is set when one action, Key, wrote both the key and the value.
	Whole bool
	// Computed is set when an action wrote some of the value, on whatever line.
	Computed bool
	// ValuesPath leads through the root chart's values to the one that was printed. It may be empty.
	ValuesPath fieldpath.Path
	// ValuesLine is the entry's line in that value, from 1, if the value is a text that holds YAML.
	ValuesLine int
}

// Explain follows an entry into the innermost template that wrote its key.
func (o *Output) Explain(e yamldoc.Entry) (Explanation, bool) {
	p, found := o.pieceAt(e.Start)
	if !found {
		return Explanation{}, false
	}
	key, found := o.source(p, e.Key())
	if !found {
		return Explanation{}, false
	}
	if holdsValue := e.ValueStart < p.End || e.ValueEnd == p.End; key.Computed && holdsValue {
		if included, inner, entered := o.enter(p, e); entered {
			if explanation, found := included.Explain(inner); found {
				return explanation, true
			}
		}
		explanation := Explanation{Key: key, Whole: true, Computed: true, ValuesPath: o.valueInside(p, e)}
		_, explanation.ValuesLine = o.ValueAt(e.Start)
		return explanation, true
	}
	span, pieces := o.valuePieces(e)
	explanation := Explanation{Key: key, ValuesPath: onlyPath(o.valuesPrinted(pieces))}
	explanation.Computed = slices.ContainsFunc(pieces, func(p piece) bool { return p.site.kind == actionSite })
	if e.Scalar {
		explanation.Value = o.sourceOnLine(key, pieces, span)
	}
	// That is how a map or a list looks without toYaml.
	isFlat := e.Scalar && span.Start < span.End || !e.Scalar && strings.HasPrefix(o.Text[span.Start:], "[")
	if explanation.Value == nil && isFlat && len(pieces) > 0 && pieces[0].site.kind == actionSite {
		explanation.Value = &Part{pieces[0].site.Location, true}
	}
	return explanation, true
}

// source maps the part of a piece that lies within a span.
func (o *Output) source(p piece, span yamldoc.Span) (Part, bool) {
	part := Part{Location: p.site.Location, Computed: p.site.kind == actionSite}
	if part.Computed {
		return part, true
	}
	// Helm deletes "<no value>" even from plain text, so only an unchanged beginning can be trusted.
	start, end := max(span.Start, p.Start), min(span.End, p.End)
	if !strings.HasPrefix(part.Of(part.Source), o.Text[p.Start:end]) {
		return Part{}, false
	}
	part.Span = yamldoc.Span{Start: start, End: end}.Shift(part.Start - p.Start)
	return part, true
}

// valuePieces returns the pieces that wrote a scalar, or the beginning of a map or list.
func (o *Output) valuePieces(e yamldoc.Entry) (yamldoc.Span, []piece) {
	span := e.Value()
	if !e.Scalar {
		span.End = span.Start + 1
	}
	lineEnd := yamldoc.LineAt(o.Text, e.ValueStart).End
	var pieces []piece
	for _, p := range o.pieces {
		printedNothing := span.Start == span.End && p.Start == p.End && p.Start >= span.Start && p.Start <= lineEnd
		if p.Overlaps(span) || printedNothing {
			pieces = append(pieces, p)
		}
	}
	return span, pieces
}

func (o *Output) sourceOnLine(key Part, pieces []piece, span yamldoc.Span) *Part {
	line := yamldoc.LineAt(key.Source, key.Start)
	var whole *Part
	for _, p := range pieces {
		part, found := o.source(p, span)
		if !found || part.Template != key.Template || part.Start < key.End || part.Start > line.End {
			break
		}
		if whole == nil {
			whole = &part
		}
		whole.Start, whole.End = min(whole.Start, part.Start), max(whole.End, part.End)
		whole.Computed = whole.Computed || part.Computed
	}
	return whole
}

// enter finds an entry again in the output of the include that an action printed.
func (o *Output) enter(p piece, e yamldoc.Entry) (*Output, yamldoc.Entry, bool) {
	if from := p.origin; o.reindents(p) {
		return from.included, reindented(e, o.Text[:p.End], p.Start, from.included.Text), true
	}
	// Having been through fromYaml and toYaml, the text differs but the structure holds.
	from, printed := o.originInside(p, e)
	data, known := from.value()
	if !known || !from.is(fromInclude) || !Holds(printed, data) {
		return nil, e, false
	}
	inner, depth := from.included.wholeYAML().Find(from.path)
	return from.included, inner, depth > 0 && depth == len(from.path)
}

// originInside returns the origin and the data of an entry, within the YAML that one action printed.
func (o *Output) originInside(p piece, e yamldoc.Entry) (from *origin, printed any) {
	if p.origin.is(unknown) {
		return nil, nil
	}
	doc, shift := o.yaml(p.Span)
	if doc == nil {
		return nil, nil
	}
	path, written := doc.PathOf(e.Shift(shift))
	printed, decoded := path.Get(doc.Data())
	if !written || !decoded {
		return nil, nil
	}
	if from = p.origin.follow(path); from.is(fromMerge) {
		from = from.parts[0]
	}
	return from, printed
}

// reindents reports whether a piece is the text of an include, but for white space.
func (o *Output) reindents(p piece) bool {
	return p.origin.is(fromInclude) && len(p.origin.path) == 0 && sameInk(p.Of(o.Text), p.origin.included.Text)
}

// ink is text without its white space, which is all that indent, nindent and trim can change.
func ink(text string) string {
	return strings.Join(strings.Fields(text), "")
}

func sameInk(a, b string) bool { return ink(a) == ink(b) }

// reindented moves an entry from outer[start:] to inner, which has the same ink.
func reindented(e yamldoc.Entry, outer string, start int, inner string) yamldoc.Entry {
	after := func(offset int) int {
		remaining := len(ink(outer[start:min(offset, len(outer))]))
		for i, r := range inner {
			if remaining <= 0 {
				return i
			}
			if !unicode.IsSpace(r) {
				remaining -= len(string(r))
			}
		}
		return len(inner)
	}
	before := func(offset int) int {
		return len(inner) - len(strings.TrimLeftFunc(inner[after(offset):], unicode.IsSpace))
	}
	moved := yamldoc.Entry{Start: before(e.Start), ValueEnd: after(e.ValueEnd), Scalar: e.Scalar}
	moved.KeyEnd = max(moved.Start, after(e.KeyEnd))
	moved.ValueEnd = max(moved.KeyEnd, moved.ValueEnd)
	moved.ValueStart = min(before(e.ValueStart), moved.ValueEnd)
	return moved
}

// LineSource returns the source of a rendered line that need not be valid YAML.
func (o *Output) LineSource(line yamldoc.Span) (Part, bool) {
	p, found := o.pieceAt(line.Start)
	if !found {
		return Part{}, false
	}
	if from := p.origin; line.End <= p.End && o.reindents(p) {
		entry := yamldoc.Entry{Start: line.Start, KeyEnd: line.End, ValueStart: line.End, ValueEnd: line.End}
		inner := reindented(entry, o.Text[:p.End], p.Start, from.included.Text)
		// The helper is to blame only if its text is broken on its own, and not by how it was indented.
		if from.included.wholeYAML() == nil {
			return from.included.LineSource(inner.Key())
		}
	}
	first, found := o.source(p, line)
	after := yamldoc.Span{Start: p.End, End: line.End}
	later := lists.Filter(o.pieces, func(other piece) bool { return other.Overlaps(after) })
	if rest := o.sourceOnLine(first, later, line); found && rest != nil {
		first.End, first.Computed = rest.End, first.Computed || rest.Computed
	}
	return first, found
}
