package explore

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/render"
)

// toggle is a switch: a value of which all that it may be is known.
type toggle struct {
	path  fieldpath.Path
	name  string
	index int
	// given is its value in the check that the user asked for, and others are those to try.
	given  any
	others []any
	// choosesSubcharts is set for a condition or a tag.
	choosesSubcharts bool
	isSkipped        bool
	// supplied are the --set values that go with each flip.
	supplied []string

	// isSetAsText says that a flag has given it a text, over which only --set-string is sure to win.
	isSetAsText bool

	// gates are those of its first way. isUnreachable says that it is read only where a value that is no switch is set.
	gates         variant
	isUnreachable bool
	outcome       outcome
}

func (t *toggle) isBoolean() bool {
	return t.others[0] == true || t.others[0] == false
}

// board has the switches of a chart and its subcharts, enabled or not.
type board struct {
	root    *render.Part
	values  map[string]any
	read    *reads.Chart
	toggles []*toggle
	byName  map[string]*toggle
	// unmatched are the entries of the configuration that fit no switch.
	unmatched []string
}

// valuesOf is unlike Helm's own merging in that it keeps the defaults of disabled subcharts, and has each
// global value once.
func valuesOf(chart *render.Chart) map[string]any {
	values := defaultsOf(chart.Root)
	mergeInto(values, chart.Given())
	return values
}

func defaultsOf(chart *render.Part) map[string]any {
	values, named := map[string]any{}, chart.Named()
	for _, name := range slices.Sorted(maps.Keys(named)) {
		own := defaultsOf(named[name][0])
		if global, has := own["global"]; has {
			mergeInto(values, map[string]any{"global": global})
		}
		delete(own, "global")
		values[name] = own
	}
	mergeInto(values, chart.Defaults)
	return values
}

func mergeInto(values, stronger map[string]any) {
	for key, value := range stronger {
		weak, _ := values[key].(map[string]any)
		if strong, isMap := value.(map[string]any); isMap && weak != nil {
			mergeInto(weak, strong)
		} else {
			values[key] = runtime.DeepCopyJSONValue(value)
		}
	}
}

func newBoard(chart *render.Chart, values map[string]any, read *reads.Chart, configured []plan.Switch) *board {
	b := &board{root: chart.Root, values: values, read: read, byName: map[string]*toggle{}}
	fieldpath.Walk(values, func(at fieldpath.Path, value any) bool {
		if _, isBool := value.(bool); isBool {
			b.add(at, true, false)
		} else if value == nil && isEnabler(at[len(at)-1].Key) {
			b.add(at, true)
		}
		_, isMap := value.(map[string]any)
		return isMap
	})
	b.addDeclared(chart.Root, nil)
	for _, entry := range configured {
		if len(entry.Try) > 0 {
			b.add(entry.Path()).others = nil
			for _, text := range entry.Try {
				b.add(entry.Path(), typed(escape(text, `\,{`)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.byName)) {
		if t := b.byName[name]; len(t.others) > 0 {
			flagged, _ := t.path.Get(chart.Set)
			_, t.isSetAsText = flagged.(string)
			t.index, b.toggles = len(b.toggles), append(b.toggles, t)
		} else {
			delete(b.byName, name)
		}
	}
	for _, entry := range configured {
		b.configure(entry)
	}
	return b
}

func (b *board) add(path fieldpath.Path, choices ...any) *toggle {
	name := nameOf(path)
	if b.byName[name] == nil {
		given, _ := path.Get(b.values)
		b.byName[name] = &toggle{path: path, name: name, given: scalar(given)}
	}
	t := b.byName[name]
	for _, choice := range choices {
		if choice = scalar(choice); choice != nil && choice != t.given && !slices.Contains(t.others, choice) {
			t.others = append(t.others, choice)
		}
	}
	return t
}

// scalar gives a whole number the type that --set does. It is nil for a map or a list.
func scalar(value any) any {
	switch value := value.(type) {
	case map[string]any, []any:
		return nil
	case float64:
		if whole := int64(value); float64(whole) == value {
			return whole
		}
	}
	return value
}

// addDeclared adds what Chart.yaml and values.schema.json say of a chart whose values are at a path.
func (b *board) addDeclared(chart *render.Part, at fieldpath.Path) {
	within := func(path fieldpath.Path) fieldpath.Path {
		if path[0].Key == "global" {
			return path
		}
		return slices.Concat(at, path)
	}
	values, _ := at.Get(b.values)
	eachChoice(chart.Schema, values, func(path fieldpath.Path, choices []any) { b.add(within(path), choices...) })
	for _, dependency := range chart.Dependencies {
		var paths []fieldpath.Path
		for _, condition := range dependency.Conditions() {
			paths = append(paths, within(fieldpath.Keys(strings.Split(condition, ".")...)))
		}
		isSet := func(path fieldpath.Path) bool { return b.add(path).given != nil }
		isOpen := !slices.ContainsFunc(paths, isSet)
		for _, tag := range dependency.Tags {
			paths = append(paths, fieldpath.Keys("tags", tag))
		}
		// While no condition has a value the tags decide, and without those the subchart is on.
		if isOpen && slices.ContainsFunc(paths, isSet) && len(dependency.Conditions()) > 0 {
			b.add(paths[0], true, false)
		} else if len(paths) > 0 && !slices.ContainsFunc(paths, isSet) {
			b.add(paths[0], false)
		}
		for _, path := range paths {
			b.add(path).choosesSubcharts = true
		}
	}
	named := chart.Named()
	for _, name := range slices.Sorted(maps.Keys(named)) {
		b.addDeclared(named[name][0], at.Child(name))
	}
}

func (b *board) configure(entry plan.Switch) {
	isUsed := false
	for _, t := range b.toggles {
		if entry.Matches(t.name) {
			isUsed, t.isSkipped, t.supplied = true, t.isSkipped || entry.Skip, append(t.supplied, entry.Set...)
		}
	}
	if !isUsed {
		b.unmatched = append(b.unmatched, entry.Name)
	}
}
