package explore

import (
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/shellword"
)

// flip gives a switch a value: a boolean, a text, an int64 or a float64.
type flip struct {
	*toggle
	value any
}

// variant is the given values with some flips, in the order of their switches. It is never changed.
type variant []flip

// with is false if the two give a switch different values.
func (v variant) with(more ...flip) (variant, bool) {
	joined := slices.Clone(v)
	for _, f := range more {
		at, has := slices.BinarySearchFunc(joined, f, func(a, b flip) int { return a.index - b.index })
		if !has {
			joined = slices.Insert(joined, at, f)
		} else if joined[at] != f {
			return nil, false
		}
	}
	return joined, true
}

func (v variant) without(t *toggle) variant {
	return slices.DeleteFunc(slices.Clone(v), func(f flip) bool { return f.toggle == t })
}

func (v variant) isWithin(other variant) bool {
	return !slices.ContainsFunc(v, func(f flip) bool { return !slices.Contains(other, f) })
}

// values are what its flags give.
func (v variant) values() map[string]any {
	values := map[string]any{}
	for _, f := range v {
		for _, supplied := range f.supplied {
			_ = strvals.ParseInto(supplied, values) // The configuration has been checked.
		}
	}
	for _, f := range v {
		f.path.Set(values, f.value)
	}
	return values
}

// String gives Helm's flags for a shell.
func (v variant) String() string {
	byFlag := map[string][]string{}
	for _, f := range v {
		byFlag["--set"] = append(byFlag["--set"], f.supplied...)
	}
	isSupplied := len(byFlag["--set"]) > 0
	for _, f := range v {
		text := escape(fmt.Sprint(f.value), `\,{`)
		flag := "--set"
		if _, isFloat := f.value.(float64); isFloat {
			flag = "--set-json"
		} else if _, isText := f.value.(string); typed(text) != f.value || isText && f.isSetAsText {
			flag = "--set-string"
		}
		byFlag[flag] = append(byFlag[flag], f.name+"="+text)
	}
	var words []string
	for _, flag := range []string{"--set", "--set-string", "--set-json"} {
		if settings := strings.Join(byFlag[flag], ","); isSupplied && flag == "--set" {
			// A password in it will be hidden, by a word that a shell must not read.
			words = append(words, flag, shellword.Quote(settings))
		} else if settings != "" {
			words = append(words, flag, shellword.Join(settings))
		}
	}
	return strings.Join(words, " ")
}

// typed is what --set makes of a text.
func typed(text string) any {
	values, _ := strvals.Parse("key=" + text)
	if _, isList := values["key"].([]any); isList {
		return nil
	}
	return values["key"]
}

// nameOf spells a path as --set does.
func nameOf(path fieldpath.Path) string {
	keys := make([]string, len(path))
	for i, step := range path {
		keys[i] = escape(step.Key, `\.,=[`)
	}
	return strings.Join(keys, ".")
}

func escape(text, special string) string {
	for _, r := range special {
		text = strings.ReplaceAll(text, string(r), `\`+string(r))
	}
	return text
}
