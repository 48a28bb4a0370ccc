package reads

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// Chart is what a chart's templates read, from the top of its values.
type Chart struct {
	*Key
	// mutations are the conditions of the calls that change values in place, and calls those of each file's templates.
	mutations []*Condition
	calls     map[string][]*Condition
}

// Of walks a chart. The values in force may hold templates of their own.
func Of(chart *render.Part, inForce map[string]any) *Chart {
	top, w := &Key{}, newWalker()
	w.addChart(chart, chart.Name, top, joined(All))
	w.addLoose(inForce)
	if !w.run() {
		top.readWhole()
	}
	read := &Chart{Key: top, mutations: w.mutations, calls: map[string][]*Condition{}}
	for call, helper := range w.called {
		read.calls[call.tree.ParseName] = append(read.calls[call.tree.ParseName], helper.places)
	}
	return read
}

// templatesOf names the files that Helm runs, and in which some of these conditions arise.
func templatesOf(conditions []*Condition) sets.Set[string] {
	names := sets.New[string]()
	Mentions(conditions, func(c *Condition) bool {
		if c.Test == Runs {
			names.Insert(c.Text)
		}
		return false
	})
	return names
}

// Readers names the files whose text may depend on a value. It is false if that may be any.
func (c *Chart) Readers(path fieldpath.Path) (sets.Set[string], bool) {
	for key, depth := c.Key, 0; key != nil && depth < len(path); key, depth = key.next(path[depth].Key), depth+1 {
		if key.isWhole && (depth == 0 || key.parent != nil) {
			return nil, false
		}
	}
	readers := templatesOf(c.Uses(path))
	return readers, !readers.HasAny(slices.Collect(maps.Keys(templatesOf(c.mutations)))...)
}

// Needs has, for each file that Helm runs, those without which it does not give the same text: itself, those whose
// templates it calls, and those that change values, with theirs.
func (c *Chart) Needs() map[string]sets.Set[string] {
	needs := map[string]sets.Set[string]{}
	for file, conditions := range c.calls {
		for caller := range templatesOf(conditions) {
			needs[caller] = needs[caller].Union(sets.New(file))
		}
	}
	mutators := templatesOf(c.mutations)
	// Helm also runs a file that is kept only to be included.
	for _, needed := range needs {
		for size := 0; size != len(needed); {
			size = len(needed)
			for file := range needed.Union(mutators) {
				maps.Copy(needed, needs[file])
			}
		}
	}
	return needs
}
