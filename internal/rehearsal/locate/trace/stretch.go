package trace

import (
	"strings"
	"unicode"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Stretch is what one action, or one line of plain text, wrote of an Output, without the white space around it.
type Stretch struct {
	yamldoc.Span
	Source Part
	// Trimmer is the action whose dash has taken away the line break and the indentation before the source, if any.
	Trimmer *Part
	// IsBroken says that it is the text of a helper or of tpl, and no YAML however it is indented.
	IsBroken bool
}

// Stretches lists them all. Those of an included template follow that of the action which printed it.
func (o *Output) Stretches() []Stretch {
	return o.stretches(inkOffsets(o.Text, yamldoc.Span{End: len(o.Text)}))
}

// stretches takes the offset in the outermost text of each byte of this one's ink.
func (o *Output) stretches(outer []int) (all []Stretch) {
	take := func(span yamldoc.Span, source Part) []int {
		count := min(len(inkOffsets(o.Text, span)), len(outer))
		taken := outer[:count]
		if outer = outer[count:]; count > 0 && source.Source != "" {
			written := yamldoc.Span{Start: taken[0], End: taken[count-1] + 1}
			all = append(all, Stretch{Span: written, Source: source, Trimmer: trimmerOf(source)})
		}
		return taken
	}
	for _, p := range o.pieces {
		if p.site.kind == actionSite {
			if taken := take(p.Span, Part{p.site.Location, true}); len(taken) > 0 && o.reindents(p) {
				all[len(all)-1].IsBroken = p.origin.included.wholeYAML() == nil
				all = append(all, p.origin.included.stretches(taken)...)
			} else if len(taken) > 0 {
				doc, _ := o.yaml(p.Span)
				all[len(all)-1].IsBroken = doc == nil && strings.Contains(p.site.Of(p.site.Source), "tpl ")
			}
			continue
		}
		for _, line := range yamldoc.Lines(p.Of(o.Text)) {
			line = line.Shift(p.Start).Trim(o.Text)
			source, _ := o.source(p, line)
			take(line, source)
		}
	}
	return all
}

func inkOffsets(text string, span yamldoc.Span) (offsets []int) {
	for at, r := range span.Of(text) {
		for i := 0; !unicode.IsSpace(r) && i < len(string(r)); i++ {
			offsets = append(offsets, span.Start+at+i)
		}
	}
	return offsets
}

// Column is the indentation of the source, or -1 if it does not begin its line.
func (p Part) Column() int {
	before := p.Source[yamldoc.LineAt(p.Source, p.Start).Start:p.Start]
	if strings.TrimSpace(before) != "" {
		return -1
	}
	return len(before)
}

func trimmerOf(source Part) *Part {
	before := strings.TrimRightFunc(source.Source[:source.Start], unicode.IsSpace)
	switch {
	case source.Column() < 0:
		return nil
	case source.Computed && strings.HasPrefix(source.Of(source.Source), "{{-"):
		return &source
	case strings.HasSuffix(before, "-}}"):
		source.Span, source.Computed = ActionAt(Actions(before), len(before)-1)
		return &source
	}
	return nil
}
