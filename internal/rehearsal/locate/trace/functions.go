package trace

import (
	"slices"
	"strings"
)

// maxItems bounds a list that is joined to itself in a loop.
const maxItems = 10_000

// apply returns the origin of a template function's result, for those that hand a value on.
func apply(function string, args []*origin) *origin {
	function = withoutMust(function)
	switch {
	case function == "dict":
		return dict(args)
	case function == "list", function == "tuple":
		return &origin{kind: fromList, parts: args}
	case len(args) == 0:
		return nil
	}
	first, last := args[0], args[len(args)-1]
	switch function {
	case "toYaml", "toYamlPretty", "toJson", "toPrettyJson", "toRawJson", "toString", "quote", "squote",
		"fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "deepCopy", "required",
		"indent", "nindent", "trim", "trimAll", "trimPrefix", "trimSuffix", "trunc", "lower", "upper",
		"replace", "int", "int64", "float64", "b64enc":
		return last.clone()
	case "tpl", "pick", "omit":
		result := first.clone()
		if result != nil {
			result.templated = result.templated || function == "tpl"
			result.filtered = result.filtered || function != "tpl"
		}
		return result
	case "default":
		return firstTrue([]*origin{last, first})
	case "coalesce", "or":
		return firstTrue(args)
	case "ternary":
		return ternary(args)
	case "index", "get":
		return index(first, args[1:])
	case "dig":
		return dig(args)
	case "merge":
		return overwrite(first, merged(args))
	case "mergeOverwrite":
		slices.Reverse(args)
		return overwrite(first, merged(args))
	case "set":
		return overwrite(first, set(first, args[1:]))
	case "unset":
		if first != nil {
			first.filtered = true
		}
		return first
	case "concat":
		return concat(args)
	case "append":
		return concat([]*origin{first, {kind: fromList, parts: args[1:]}})
	}
	return nil
}

// withoutMust turns mustToJson into toJson: the two differ only in how they fail.
func withoutMust(function string) string {
	if rest, found := strings.CutPrefix(function, "must"); found && rest != "" {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return function
}

func dict(args []*origin) *origin {
	fields := map[string]*origin{}
	for pair := range slices.Chunk(args, 2) {
		key, known := pair[0].asStep()
		if !known || key.IsIndex || len(pair) < 2 {
			return nil
		}
		fields[key.Key] = pair[1]
	}
	return &origin{kind: fromDict, fields: fields}
}

func set(target *origin, pair []*origin) *origin {
	added := dict(pair)
	if added == nil || !target.is(fromDict) {
		return merged([]*origin{added, target})
	}
	for key, field := range target.fields {
		if _, replaced := added.fields[key]; !replaced {
			added.fields[key] = field
		}
	}
	return added
}

// overwrite changes the target for every variable that holds it.
func overwrite(target, result *origin) *origin {
	if target == nil {
		return result
	}
	if result == nil {
		result = &origin{}
	}
	*target = *result
	return target
}

func firstTrue(choices []*origin) *origin {
	for _, choice := range choices[:len(choices)-1] {
		if truth, known := choice.isTrue(); !known {
			return nil
		} else if truth {
			return choice
		}
	}
	return choices[len(choices)-1]
}

func ternary(args []*origin) *origin {
	if len(args) != 3 {
		return nil
	}
	yes, no := args[0], args[1]
	truth, known := args[2].isTrue()
	switch {
	case known && !truth:
		return no
	case known, yes.is(fromValues) && no.is(fromValues) && slices.Equal(yes.path, no.path):
		return yes
	}
	return nil
}

func index(collection *origin, keys []*origin) *origin {
	for _, key := range keys {
		step, known := key.asStep()
		if !known {
			return nil
		}
		collection = collection.child(step)
	}
	return collection
}

// dig takes keys, then a default, then the map.
func dig(args []*origin) *origin {
	keys := len(args) - 2
	if keys < 1 {
		return nil
	}
	found := index(args[keys+1], args[:keys])
	if data, known := found.value(); known && data == nil {
		return args[keys]
	}
	return found
}

func concat(lists []*origin) *origin {
	joined := &origin{kind: fromList}
	for _, list := range lists {
		steps, known := list.steps()
		if !known || len(joined.parts)+len(steps) > maxItems {
			return nil
		}
		for _, step := range steps {
			joined.parts = append(joined.parts, list.child(step))
		}
	}
	return joined
}
