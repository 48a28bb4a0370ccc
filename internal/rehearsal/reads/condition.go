package reads

import "slices"

// Condition is what must hold for a part of a template to run, or for an expression to be true. Those of
// helpers that call themselves have cycles.
type Condition struct {
	Test Test
	// Key is for IsTrue and Equals. Text is what it must equal, or the template that Runs.
	Key   *Key
	Text  string
	Parts []*Condition
}

// Test is the kind of a Condition.
type Test int

// The tests.
const (
	// Unknown may be true or false.
	Unknown Test = iota
	IsTrue
	Equals
	Not
	All
	Any
	// Places is Any for the calls of a helper, each of which is another use of it.
	Places
	// Runs is true, and names the file that Helm runs.
	Runs
	// FirstSet is a subchart's: the first of its parts whose Key has a value decides, and else the last part.
	FirstSet
	// Tagged is true unless some of its parts' Keys have a value, and all of those are false.
	Tagged
)

func joined(test Test, parts ...*Condition) *Condition {
	return &Condition{Test: test, Parts: parts}
}

// truth is the condition under which a value counts as true.
func (v value) truth() *Condition {
	switch {
	case v.condition != nil:
		return v.condition
	case len(v.keys) == 0 || len(v.tops)+len(v.built) > 0:
		return &Condition{}
	}
	either := joined(Any)
	for _, key := range v.keys {
		either.Parts = append(either.Parts, &Condition{Test: IsTrue, Key: key})
	}
	return either
}

// truthOf is nil for a function that has nothing to say of it.
func truthOf(function string, arguments []value) *Condition {
	each := func(test func(value) *Condition, values []value) (parts []*Condition) {
		for _, v := range values {
			parts = append(parts, test(v))
		}
		return parts
	}
	switch function {
	case "not", "empty":
		return joined(Not, arguments[0].truth())
	case "and":
		return joined(All, each(value.truth, arguments)...)
	case "or":
		return joined(Any, each(value.truth, arguments)...)
	case "eq":
		return joined(Any, each(arguments[0].equality, arguments[1:])...)
	case "ne":
		return joined(Not, truthOf("eq", arguments))
	}
	return nil
}

func (v value) equality(other value) *Condition {
	if v.isConstant() {
		v, other = other, v
	}
	switch {
	case other.text == "true" && len(v.keys) == 0:
		// That is how a helper says yes.
		return v.truth()
	case other.isConstant() && len(v.keys) == 1:
		return &Condition{Test: Equals, Key: v.keys[0], Text: other.text}
	}
	return &Condition{}
}

// Mentions reports whether a condition, or a part of it at any depth, fits.
func Mentions(conditions []*Condition, fits func(*Condition) bool) bool {
	seen := map[*Condition]bool{}
	var search func(*Condition) bool
	search = func(c *Condition) bool {
		if seen[c] {
			return false
		}
		seen[c] = true
		return fits(c) || slices.ContainsFunc(c.Parts, search)
	}
	return slices.ContainsFunc(conditions, search)
}
