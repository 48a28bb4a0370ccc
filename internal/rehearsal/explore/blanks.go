package explore

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
	"github.com/chartcheck/chartcheck/render"
)

const (
	placeholder = "supplied"
	mostBlanks  = 40
)

func isBlank(value any) bool {
	entries, isMap := value.(map[string]any)
	items, isList := value.([]any)
	return value == nil || value == "" || scalar(value) == int64(0) ||
		isMap && len(entries) == 0 || isList && len(items) == 0
}

// blanks are the values that a template reads and that the chart leaves for the user, those nearest to a flip first.
func (b *board) blanks(v variant, template string) (paths []fieldpath.Path) {
	var all []fieldpath.Path
	fieldpath.Walk(b.values, func(at fieldpath.Path, value any) bool {
		if len(at) > 0 && isBlank(value) {
			all = append(all, at)
		}
		return true
	})
	for _, key := range b.read.Leaves() {
		if _, isDeclared := key.Path.Get(b.values); !isDeclared {
			all = append(all, key.Path)
		}
	}
	slices.SortStableFunc(all, func(a, b fieldpath.Path) int { return cmp.Compare(v.nearness(b), v.nearness(a)) })
	runs := func(c *reads.Condition) bool { return c.Test == reads.Runs && c.Text == template }
	for _, path := range all {
		// A list of extras can fill almost anything.
		key := path[len(path)-1].Key
		isExtra := v.nearness(path) == 0 && (strings.HasPrefix(key, "extra") || strings.HasPrefix(key, "additional"))
		if len(paths) < mostBlanks && !isExtra && reads.Mentions(b.read.Uses(path), runs) && b.isOffered(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// nearness counts the keys that a path shares with a flip's.
func (v variant) nearness(path fieldpath.Path) (most int) {
	for _, f := range v {
		shared := 0
		for shared < min(len(path), len(f.path)) && path[shared] == f.path[shared] {
			shared++
		}
		most = max(most, shared)
	}
	return most
}

// isOffered is false of a key that seems misspelt or moved, or whose whole section the values lack, unless it is
// documented.
func (b *board) isOffered(path fieldpath.Path) bool {
	depth := len(path)
	value, isDeclared := path.Get(b.values)
	for !isDeclared {
		depth--
		value, isDeclared = path[:depth].Get(b.values)
	}
	if depth == len(path) || depth > 0 && isBlank(value) {
		return true
	}
	section, _ := value.(map[string]any)
	_, isMisspelt := suggest.Closest(path[depth].Key, slices.Collect(maps.Keys(section)))
	isMoved := depth > 0 && slices.ContainsFunc(slices.Collect(maps.Values(section)), func(inner any) bool {
		namesake, _ := path[depth:].Get(inner)
		return !isBlank(namesake)
	})
	return depth == len(path)-1 && !isMisspelt && !isMoved || isDocumented(b.root, path[:depth+1])
}

func isDocumented(chart *render.Part, path fieldpath.Path) bool {
	if below := chart.Named()[path[0].Key]; len(path) > 1 && len(below) > 0 && isDocumented(below[0], path[1:]) {
		return true
	}
	key, dotted := path[len(path)-1].Key, regexp.QuoteMeta(path.String())
	inComment := regexp.MustCompile(`(?m)^[ \t]*#[# \t-]*` + regexp.QuoteMeta(key) + `:|#.*\b` + dotted + `\.`)
	inTable := regexp.MustCompile("[|`] *" + dotted + `\b`)
	return bytes.Contains(chart.Schema, []byte(`"`+key+`"`)) || inComment.Match(chart.Values) ||
		slices.ContainsFunc(chart.Files, func(file render.File) bool {
			return strings.HasSuffix(file.Name, ".md") && inTable.Match(file.Data)
		})
}

// guesses gives the variant's values with each blank filled in each shape that it may have, and then with all.
func (b *board) guesses(v variant, blanks []fieldpath.Path) iter.Seq[map[string]any] {
	return func(yield func(map[string]any) bool) {
		together := v.values()
		for _, path := range blanks {
			blank, _ := path.Get(b.values)
			for _, shape := range shapesOf(blank) {
				values := v.values()
				if b.fill(values, path, shape); !yield(values) {
					return
				}
			}
			if v.nearness(path) > 0 {
				b.fill(together, path, shapesOf(blank)[0])
			}
		}
		if len(blanks) > 1 {
			yield(together)
		}
	}
}

func shapesOf(blank any) []any {
	entry := map[string]any{"name": placeholder}
	switch blank.(type) {
	case string:
		return []any{placeholder, "1"}
	case float64, int64:
		return []any{int64(1)}
	case []any:
		return []any{[]any{placeholder}, []any{entry}}
	case map[string]any:
		return []any{entry, map[string]any{placeholder: entry}}
	}
	return []any{placeholder, int64(1), []any{entry}, entry}
}

// fill replaces a list whole, as Helm does.
func (b *board) fill(values map[string]any, path fieldpath.Path, value any) {
	keys := slices.IndexFunc(path, func(step fieldpath.Step) bool { return step.IsIndex })
	if keys < 0 {
		path.Set(values, runtime.DeepCopyJSONValue(value))
		return
	}
	list, _ := path[:keys].Get(b.values)
	list = runtime.DeepCopyJSONValue(list)
	switch parent, _ := path[keys : len(path)-1].Get(list); parent := parent.(type) {
	case map[string]any:
		parent[path[len(path)-1].Key] = value
	case []any:
		parent[path[len(path)-1].Index] = value
	}
	path[:keys].Set(values, list)
}

// namesBeside are the texts, set or not, in the sections of a variant's switches.
func (b *board) namesBeside(v variant) (paths []fieldpath.Path) {
	for _, key := range b.read.Leaves() {
		value, _ := key.Path.Get(b.values)
		_, isText := value.(string)
		if (isText || value == nil) && slices.ContainsFunc(v, func(f flip) bool {
			section := f.path[:len(f.path)-1]
			return key.Path.HasPrefix(section) && len(key.Path) <= len(f.path)+min(1, len(section))
		}) {
			paths = append(paths, key.Path)
		}
	}
	return paths
}

// holdersOf returns the values, outside lists, that are this text.
func (b *board) holdersOf(text any) (paths []fieldpath.Path) {
	fieldpath.Walk(b.values, func(at fieldpath.Path, value any) bool {
		if own, isText := value.(string); isText && own == text {
			paths = append(paths, at)
		}
		_, isMap := value.(map[string]any)
		return isMap
	})
	return paths
}
