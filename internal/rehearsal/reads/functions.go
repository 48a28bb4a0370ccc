package reads

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

var formatVerb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z]`)

// apply returns a function's result. isOwn says that nothing else holds the first argument.
func (w *walker) apply(function string, arguments []value, isOwn bool) value {
	if len(arguments) == 0 {
		return value{}
	}
	first, rest, last := arguments[0], arguments[1:], arguments[len(arguments)-1]
	switch function {
	case "not", "empty", "kindIs", "kindOf", "typeIs", "typeIsLike", "typeOf":
		return value{}
	case "and", "or", "default", "coalesce", "ternary", "required", "deepCopy", "mustDeepCopy":
		return union(arguments...)
	case "index", "get", "hasKey":
		return indexBy(first, rest)
	case "dig":
		keys := max(len(arguments)-2, 0)
		return union(indexBy(last, arguments[:keys]), arguments[keys])
	case "first", "last":
		return first.element()
	case "dict":
		return dict(arguments)
	case "list", "tuple":
		items := map[string]value{}
		for i, item := range arguments {
			items[strconv.Itoa(i)] = item
		}
		return value{built: []map[string]value{items}}
	case "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite", "set", "unset":
		if isOwn && strings.Contains(strings.ToLower(function), "merge") {
			return union(arguments...)
		}
		// Whatever else holds the map can now read these under another name.
		union(rest...).readWhole()
		first.forgetTexts()
		if len(first.keys)+len(first.tops) > 0 {
			w.mutations = append(w.mutations, w.guard)
		}
		return first
	case "include":
		first.readWhole()
		return w.include(first, last)
	case "tpl":
		first.readWhole()
		w.tpl(first, last)
		return value{}
	}
	union(arguments...).readWhole()
	return value{text: printed(function, arguments)}
}

func indexBy(collection value, keys []value) value {
	for _, key := range keys {
		collection = collection.index(key)
	}
	return collection
}

func dict(arguments []value) value {
	fields := map[string]value{}
	for pair := range slices.Chunk(arguments, 2) {
		if len(pair) == 2 && pair[0].isConstant() {
			fields[pair[0].text] = pair[1]
		} else {
			union(pair...).readWhole()
		}
	}
	return value{built: []map[string]value{fields}}
}

// printed is what is known of a text that may become the name of a template, or a template itself.
func printed(function string, arguments []value) (text string) {
	switch function {
	case "print":
		for _, each := range arguments {
			text += each.pattern()
		}
	case "printf":
		text = formatVerb.ReplaceAllLiteralString(arguments[0].pattern(), anyText)
	default:
		if slices.ContainsFunc(arguments, func(each value) bool { return strings.Contains(each.text, "{{") }) {
			text = "{{" + anyText
		}
	}
	return text
}

// isFresh is true of an expression that makes a new map.
func isFresh(node parse.Node) bool {
	if pipe, isPipe := node.(*parse.PipeNode); isPipe && len(pipe.Decl) == 0 {
		node = pipe.Cmds[len(pipe.Cmds)-1].Args[0]
	}
	function, isFunction := node.(*parse.IdentifierNode)
	return isFunction && slices.Contains([]string{"dict", "deepCopy", "mustDeepCopy"}, function.Ident)
}
