package reads

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// These bound the work on helpers that call themselves.
const (
	deepestCall = 24
	mostSteps   = 500_000
)

// walker runs templates on values that stand for all that they may be, and takes every branch.
type walker struct {
	// named are the files and what they define. A name may be defined by several charts.
	named map[string][]*parse.Tree
	roots []root
	// loose are the texts that tpl may be given, and parsed those of them that it has been so far.
	loose  []string
	parsed map[string]*parse.Tree
	called map[call]*helper
	// guard is the condition of what is being run.
	guard     *Condition
	mutations []*Condition
	// prints gathers the conditions, within the current template, under which that prints something.
	prints, local *Condition

	depth, steps int
	// isLost says that a template does not parse.
	isLost bool
}

// root is a file that Helm runs, with its chart's values.
type root struct {
	tree  *parse.Tree
	top   *Key
	guard *Condition
}

// helper has the conditions of a call's places, and that under which it prints something.
type helper struct{ places, prints *Condition }

type call struct {
	tree     *parse.Tree
	argument string
}

func newWalker() *walker {
	return &walker{named: map[string][]*parse.Tree{}, parsed: map[string]*parse.Tree{}, called: map[call]*helper{}}
}

// run is false if it could not follow the templates to their end.
func (w *walker) run() bool {
	for _, each := range w.roots {
		w.guard = each.guard
		w.call(each.tree, value{tops: []*Key{each.top}})
	}
	return !w.isLost && w.steps < mostSteps
}

// call returns the condition under which the template prints something.
func (w *walker) call(tree *parse.Tree, argument value) *Condition {
	var description strings.Builder
	if w.depth == deepestCall || !argument.describe(&description) {
		argument.readWhole()
		return &Condition{}
	}
	key := call{tree, description.String()}
	if known := w.called[key]; known != nil {
		known.places.Parts = append(known.places.Parts, w.guard)
		return known.prints
	}
	called, guard, prints, local := &helper{joined(Places, w.guard), joined(Any)}, w.guard, w.prints, w.local
	w.called[key], w.guard, w.prints, w.local = called, called.places, called.prints, joined(All)
	w.depth++
	w.list(tree.Root, scope{dot: argument, variables: map[string]*value{"$": &argument}})
	w.depth--
	w.guard, w.prints, w.local = guard, prints, local
	return called.prints
}

// under runs a part of a template that has a condition.
func (w *walker) under(condition *Condition, run func()) {
	guard, local := w.guard, w.local
	w.guard, w.local = joined(All, guard, condition), joined(All, local, condition)
	run()
	w.guard, w.local = guard, local
}

// note records that a value is read here.
func (w *walker) note(v value) value {
	for _, key := range v.keys {
		if len(key.When) == 0 || key.When[len(key.When)-1] != w.guard {
			key.When = append(key.When, w.guard)
		}
	}
	return v
}

// include calls each template that the name may be that of.
func (w *walker) include(name, argument value) value {
	prints := joined(Any)
	names := []string{name.text}
	if !name.isConstant() {
		literal := regexp.QuoteMeta(strings.ToValidUTF8(name.pattern(), anyText))
		fits := regexp.MustCompile("^" + strings.ReplaceAll(literal, anyText, ".*") + "$")
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(w.named)), func(n string) bool {
			return !fits.MatchString(n)
		})
	}
	for _, each := range names {
		for _, tree := range w.named[each] {
			prints.Parts = append(prints.Parts, w.call(tree, argument))
		}
	}
	return value{condition: prints}
}

// tpl runs every text of the chart and its values that has an action, as any may be the one.
func (w *walker) tpl(text, argument value) {
	texts := w.loose
	if text.isConstant() {
		texts = []string{text.text}
	} else if strings.Contains(text.text, "{{") {
		// The template makes up an action of its own.
		argument.readWhole()
	}
	for _, each := range texts {
		if _, isParsed := w.parsed[each]; !isParsed {
			// What does not parse is some other program's template, or fails in Helm too.
			w.parsed[each], _ = w.parse("", each)
		}
		w.call(w.parsed[each], argument)
	}
}
