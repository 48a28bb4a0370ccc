package trace

import (
	"cmp"
	"errors"
	"sort"
	"strings"
	"text/template/parse"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

var errMarkers = errors.New("the rendered text holds characters that are reserved for markers")

// Output is what one template rendered, and where each piece of it came from.
type Output struct {
	// Text has no markers.
	Text string
	// Unparsed is the first included text that fromYaml was given and that is no YAML, or nil.
	Unparsed *Output

	pieces []piece
	parsed map[yamldoc.Span]*yamldoc.Document
}

// piece is the stretch of an Output that one text or action wrote.
type piece struct {
	yamldoc.Span
	site *site
	// origin is what an action printed.
	origin *origin
}

// Literal is the Output of a file that is no template.
func Literal(name, text string) *Output {
	whole := yamldoc.Span{End: len(text)}
	s := &site{kind: textSite, Location: Location{Template: name, Source: text, Span: whole}}
	return &Output{Text: text, pieces: []piece{{Span: whole, site: s}}}
}

// Read decodes what a rewritten template rendered. values are the root chart's, and subchart is
// the path to those of the template's own chart.
func (p *Program) Read(marked string, values map[string]any, subchart fieldpath.Path) (*Output, error) {
	r := reader{program: p, rest: marked}
	out, err := r.output(topContext(values, subchart))
	if err == nil && r.rest != "" {
		return nil, errMarkers
	}
	return out, err
}

type reader struct {
	program *Program
	rest    string
}

// output reads to the end of the text, or of the aside that it is in.
func (r *reader) output(dot *origin) (*Output, error) {
	var text strings.Builder
	out, run := &Output{}, newReplay(dot)
	for {
		text.WriteString(r.until(markOpen + markClose + markNested))
		if last := len(out.pieces) - 1; last >= 0 {
			out.pieces[last].End = text.Len()
		}
		if !r.skip(markOpen) {
			out.Text, out.Unparsed = text.String(), run.unparsed
			return out, nil
		}
		s := r.program.site(r.until(":" + markClose + markNested))
		if s == nil || !run.reach(s) || r.skip(":") != (s.kind == includeSite) {
			return nil, errMarkers
		}
		if s.kind == includeSite {
			included, err := r.output(run.includeData(s.pipe.Cmds))
			if err != nil {
				return nil, err
			}
			run.includes[lastOf(s.pipe.Cmds)], run.unparsed = included, cmp.Or(run.unparsed, included.Unparsed)
		} else if printed := run.step(s); s.kind == textSite || s.kind == actionSite && len(s.pipe.Decl) == 0 {
			out.pieces = append(out.pieces, piece{Span: yamldoc.Span{Start: text.Len()}, site: s, origin: printed})
		}
		if !r.skip(markClose) && !r.skip(markNested) {
			return nil, errMarkers
		}
	}
}

func (r *reader) until(stops string) string {
	end := strings.IndexAny(r.rest, stops)
	if end < 0 {
		end = len(r.rest)
	}
	read := r.rest[:end]
	r.rest = r.rest[end:]
	return read
}

func (r *reader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func lastOf(commands []*parse.CommandNode) *parse.CommandNode {
	return commands[len(commands)-1]
}

func (o *Output) pieceAt(offset int) (piece, bool) {
	i := sort.Search(len(o.pieces), func(i int) bool { return o.pieces[i].End > offset })
	if i == len(o.pieces) || o.pieces[i].Start > offset {
		return piece{}, false
	}
	return o.pieces[i], true
}

// yaml parses a stretch of the text on its own, or returns nil. The stretch keeps its column, so that
// its first line agrees with the others; adding shift to an offset of Text gives one of the document.
func (o *Output) yaml(span yamldoc.Span) (doc *yamldoc.Document, shift int) {
	column := span.Start - yamldoc.LineAt(o.Text, span.Start).Start
	doc, known := o.parsed[span]
	if !known {
		if o.parsed == nil {
			o.parsed = map[yamldoc.Span]*yamldoc.Document{}
		}
		// Text that is no YAML is not a fault: it only cannot be followed by its structure.
		doc, _ = yamldoc.Parse(strings.Repeat(" ", column) + span.Of(o.Text))
		o.parsed[span] = doc
	}
	return doc, column - span.Start
}

func (o *Output) wholeYAML() *yamldoc.Document {
	doc, _ := o.yaml(yamldoc.Span{End: len(o.Text)})
	return doc
}
