package trace

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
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
