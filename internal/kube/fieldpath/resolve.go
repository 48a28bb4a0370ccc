package fieldpath

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// listKey matches one of the keys in server-side apply's [name="web",port=80].
var listKey = regexp.MustCompile(`([\w.-]+)=("(?:[^"\\]|\\.)*"|[^,]*)`)

// brackets matches a leading [...]. A closing bracket in a key's quoted value does not end it.
var brackets = regexp.MustCompile(`^\[(?:="(?:[^"\\]|\\.)*"|[^\]])*\]`)

// Resolve reads a field as the server writes it. The notation is ambiguous where keys hold dots,
// so the object decides. What the object lacks, such as a required field, is kept at the end.
func Resolve(root any, field string) Path {
	var path Path
	node := root
	for field != "" {
		step, rest := nextStep(node, strings.TrimPrefix(field, "."))
		node, _ = step.from(node)
		path, field = append(path, step), rest
	}
	return path
}

func nextStep(node any, field string) (Step, string) {
	if match := brackets.FindString(field); match != "" {
		return bracketed(node, match[1:len(match)-1]), field[len(match):]
	}
	end := strings.IndexAny(field, ".[")
	if end <= 0 {
		end = len(field)
	}
	fields, _ := node.(map[string]any)
	for key := range fields {
		rest, matches := strings.CutPrefix(field, key)
		if matches && len(key) > end && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			end = len(key)
		}
	}
	return Step{Key: field[:end]}, field[end:]
}

func bracketed(node any, inside string) Step {
	if _, isMap := node.(map[string]any); isMap {
		return Step{Key: inside}
	}
	if index, err := strconv.Atoi(inside); err == nil {
		return Step{Index: index, IsIndex: true}
	}
	items, _ := node.([]any)
	if index := slices.IndexFunc(items, func(item any) bool { return hasKeys(item, inside) }); index >= 0 {
		return Step{Index: index, IsIndex: true}
	}
	return Step{Key: inside}
}

// hasKeys lets a key be absent, because the server names defaulted keys such as protocol too.
func hasKeys(item any, keys string) bool {
	fields, _ := item.(map[string]any)
	matched := false
	for _, pair := range listKey.FindAllStringSubmatch(keys, -1) {
		value, stated := fields[pair[1]]
		if stated && !isWritten(value, pair[2]) {
			return false
		}
		matched = matched || stated
	}
	return matched
}

func isWritten(value any, text string) bool {
	if number, isFloat := value.(float64); isFloat {
		// fmt would print a million as 1e+06.
		value = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	return fmt.Sprint(value) == text
}

// Walk visits every value, parents first and keys in order. When visit returns false, the
// value's children are passed over.
func Walk(root any, visit func(Path, any) bool) {
	walk(nil, root, visit)
}

func walk(path Path, node any, visit func(Path, any) bool) {
	if !visit(path, node) {
		return
	}
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			walk(path.Child(key), node[key], visit)
		}
	case []any:
		for i, item := range node {
			walk(path.Item(i), item, visit)
		}
	}
}
