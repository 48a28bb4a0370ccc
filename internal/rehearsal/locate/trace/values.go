package trace

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// valueInside returns the value behind an entry that one action printed among others.
func (o *Output) valueInside(p piece, e yamldoc.Entry) fieldpath.Path {
	if data, _ := p.origin.value(); p.origin.is(fromValues) {
		// A string that holds YAML has no keys to follow.
		if _, isString := data.(string); isString {
			return onlyPath(o.valuesPrinted([]piece{p}))
		}
	}
	from, printed := o.originInside(p, e)
	if !from.is(fromValues) || !Holds(printed, from.data) && !from.wasTemplate() {
		return nil
	}
	return from.path
}

// valuesPrinted returns the values that the pieces printed whole, themselves or through includes.
func (o *Output) valuesPrinted(pieces []piece) []fieldpath.Path {
	var paths []fieldpath.Path
	for _, p := range pieces {
		switch from := p.origin; {
		case from.is(fromValues) && (o.prints(p, from.data) || from.wasTemplate()):
			paths = append(paths, from.path)
		case from.is(fromInclude) && len(from.path) == 0 &&
			sameInk(unquoted(p.Of(o.Text)), unquoted(from.included.Text)):
			paths = append(paths, from.included.valuesPrinted(from.included.pieces)...)
		}
	}
	return paths
}

// wasTemplate reports whether tpl ran the actions in a value, so that its output cannot be compared.
func (o *origin) wasTemplate() bool {
	return o.templated && strings.Contains(fmt.Sprint(o.data), "{{")
}

func (o *Output) prints(p piece, data any) bool {
	text, plain := unquoted(p.Of(o.Text)), fmt.Sprint(data)
	if sameInk(text, unquoted(plain)) || text == base64.StdEncoding.EncodeToString([]byte(plain)) {
		return true
	}
	doc, _ := o.yaml(p.Span)
	return doc != nil && (data != nil || text == "" || text == "null") && Holds(doc.Data(), data)
}

func unquoted(text string) string {
	return strings.Trim(strings.TrimSpace(text), `"'`)
}

// onlyPath names no value when several went into one field: any of them could be at fault.
func onlyPath(paths []fieldpath.Path) fieldpath.Path {
	if paths = slices.CompactFunc(paths, slices.Equal); len(paths) != 1 {
		return nil
	}
	return paths[0]
}

// Holds reports whether whole is part, or a map that part was merged into. Numbers are compared by
// value, as Helm's sources of values give them different types.
func Holds(whole, part any) bool {
	wholeMap, wholeIsMap := whole.(map[string]any)
	partMap, partIsMap := part.(map[string]any)
	if wholeIsMap && partIsMap {
		for key, value := range partMap {
			// A null deletes its key.
			if value != nil && !Holds(wholeMap[key], value) {
				return false
			}
		}
		return len(partMap) > 0 || len(wholeMap) == 0
	}
	wholeJSON, wholeErr := json.Marshal(whole)
	partJSON, partErr := json.Marshal(part)
	return wholeErr == nil && partErr == nil && bytes.Equal(wholeJSON, partJSON)
}

// ValueAt returns the value that is a text, and the line of it from 1, which an action printed at an offset.
// The line is 0 where several fit.
func (o *Output) ValueAt(offset int) (path fieldpath.Path, line int) {
	p, found := o.pieceAt(offset)
	if !found {
		return nil, 0
	} else if o.reindents(p) {
		inner := reindented(yamldoc.Entry{}.Shift(offset), o.Text[:p.End], p.Start, p.origin.included.Text)
		return p.origin.included.ValueAt(inner.Start)
	}
	data, _ := p.origin.value()
	text, isText := data.(string)
	if path = onlyPath(o.valuesPrinted([]piece{p})); !isText || !p.origin.is(fromValues) || path == nil {
		return nil, 0
	}
	return path, o.LineIn(text, offset)
}

// LineIn returns the line, from 1, of a text which an action printed at an offset. It is 0 unless just one fits.
func (o *Output) LineIn(text string, offset int) int {
	p, found := o.pieceAt(offset)
	if !found {
		return 0
	}
	printed := strings.Split(p.Of(o.Text), "\n")
	return sourceLine(strings.Split(text, "\n"), printed, strings.Count(o.Text[p.Start:offset], "\n"))
}

// sourceLine takes the line of a template that has the most in common with one that it printed.
func sourceLine(source, printed []string, index int) int {
	var best []int
	most, wanted := 0, strings.TrimSpace(printed[index])
	for i, line := range source {
		if fits, literal := mayPrint(line, wanted); fits && literal > most {
			best, most = []int{i}, literal
		} else if fits && literal == most && literal > 0 {
			best = append(best, i)
		}
	}
	if len(best) == 1 {
		return best[0] + 1
	}
	// Equal lines come out in their order, unless a branch or a loop has changed their number.
	var twins []int
	for i := 0; i < len(printed) && len(best) > 0; i++ {
		if fits, _ := mayPrint(source[best[0]], strings.TrimSpace(printed[i])); fits {
			twins = append(twins, i)
		}
	}
	if len(best) == 0 || len(twins) != len(best) {
		return 0
	}
	return best[slices.Index(twins, index)] + 1
}

// mayPrint also counts the bytes of the line that are outside its actions.
func mayPrint(line, printed string) (fits bool, literal int) {
	var parts []string
	start := 0
	for _, action := range append(Actions(line), Action{Span: yamldoc.Span{Start: len(line), End: len(line)}}) {
		text := strings.TrimSpace(line[start:action.Start])
		parts, literal, start = append(parts, regexp.QuoteMeta(text)), literal+len(text), action.End
	}
	fits, _ = regexp.MatchString("^"+strings.Join(parts, ".*")+"$", printed)
	return fits, literal
}
