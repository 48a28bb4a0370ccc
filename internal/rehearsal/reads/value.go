package reads

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// anyText stands for an unknown part of a text.
const anyText = "\x00"

// value is all that an expression may be. The zero value holds nothing of the chart's values.
type value struct {
	// keys are values, and tops the contexts of the charts whose values start there.
	keys, tops []*Key
	// built are the dicts and lists that a template has made. A list's keys are its indexes.
	built []map[string]value
	// text is set for a text or a number of which something is known.
	text string
	// condition, if set, is when it is true.
	condition *Condition
}

func union(values ...value) (all value) {
	for _, each := range values {
		all.keys, all.tops = addNew(all.keys, each.keys), addNew(all.tops, each.tops)
		all.built = append(all.built, each.built...)
	}
	return all
}

func addNew(to, keys []*Key) []*Key {
	for _, key := range keys {
		if !slices.Contains(to, key) {
			to = append(to, key)
		}
	}
	return to
}

func (v value) isConstant() bool {
	return v.text != "" && !strings.Contains(v.text, anyText)
}

// pattern is the text, as far as it is known.
func (v value) pattern() string {
	if v.text == "" {
		return anyText
	}
	return v.text
}

func (v value) field(name string) value {
	var found []value
	for _, key := range v.keys {
		// The top of the values has Helm's methods.
		switch name {
		case "AsMap":
			found = append(found, value{keys: []*Key{key}})
		case "YAML", "Table", "PathValue", "Encode":
			key.readWhole()
		default:
			found = append(found, value{keys: []*Key{key.child(name)}})
		}
	}
	for _, top := range v.tops {
		switch name {
		case "Values":
			found = append(found, value{keys: []*Key{top}})
		case "AsMap":
			found = append(found, value{tops: []*Key{top}})
		case "Subcharts":
			subcharts := map[string]value{}
			for name, key := range top.below {
				if key.parent != nil {
					subcharts[name] = value{tops: []*Key{key}}
				}
			}
			found = append(found, value{built: []map[string]value{subcharts}})
		}
	}
	for _, fields := range v.built {
		found = append(found, fields[name])
	}
	if len(found) == 1 {
		return found[0]
	}
	return union(found...)
}

func (v value) fields(names []string) value {
	for _, name := range names {
		v = v.field(name)
	}
	return v
}

// index takes a key that may be computed.
func (v value) index(key value) value {
	if key.isConstant() && (len(v.keys) == 0 || strings.Trim(key.text, "0123456789") != "") {
		return v.field(key.text)
	}
	return v.element()
}

// element is any one of its members.
func (v value) element() value {
	value{keys: v.keys, tops: v.tops}.readWhole()
	var members []value
	for _, fields := range v.built {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			members = append(members, fields[name])
		}
	}
	return union(members...)
}

func (v value) readWhole() {
	for _, key := range slices.Concat(v.keys, v.tops) {
		key.readWhole()
	}
	for _, fields := range v.built {
		for _, member := range fields {
			member.readWhole()
		}
	}
}

// forgetTexts is for a dict that is changed in place.
func (v value) forgetTexts() {
	for _, fields := range v.built {
		for name, member := range fields {
			member.text, member.condition = "", nil
			fields[name] = member
		}
	}
}

// describe is the same for values that a template would treat alike. It is false past a size that only
// a helper which nests its own argument reaches.
func (v value) describe(into *strings.Builder) bool {
	const longest = 8 << 10
	for _, key := range v.keys {
		fmt.Fprintf(into, "%p,", key)
	}
	for _, top := range v.tops {
		fmt.Fprintf(into, "$%p,", top)
	}
	for _, fields := range v.built {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if into.WriteString("{" + name + ":"); !fields[name].describe(into) {
				return false
			}
			into.WriteString("}")
		}
	}
	into.WriteString(v.text)
	return into.Len() < longest
}
