// Package reads works out which values a chart's templates can read, with any switches, and under which
// conditions. It does not run them.
//
// It follows a value through fields, variables, helpers and the functions that only hand it on. Any other
// use reads all that is below it.
package reads

import (
	"maps"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// Key is a key of the values that is read, or that leads to one.
type Key struct {
	Path fieldpath.Path
	// When has the condition of each place that reads it.
	When []*Condition

	below map[string]*Key
	// isWhole says that all below it is read.
	isWhole bool
	// parent is set for the top of a subchart's values.
	parent *Key
}

func (k *Key) child(name string) *Key {
	if k.parent != nil && name == "global" {
		return k.parent.child(name)
	} else if k.below == nil {
		k.below = map[string]*Key{}
	}
	if k.below[name] == nil {
		k.below[name] = &Key{Path: k.Path.Child(name)}
	}
	return k.below[name]
}

func (k *Key) follow(dotted string) *Key {
	for name := range strings.SplitSeq(strings.TrimSpace(dotted), ".") {
		k = k.child(name)
	}
	return k
}

func (k *Key) readWhole() {
	if k.isWhole = true; k.parent != nil {
		k.child("global").isWhole = true
	}
}

// Uses returns the conditions of the places that read a value, by its name or with all that is around it.
func (k *Key) Uses(path fieldpath.Path) (conditions []*Condition) {
	for _, step := range path {
		if k.isWhole {
			conditions = append(conditions, k.When...)
		}
		if k = k.next(step.Key); k == nil {
			return conditions
		}
	}
	return append(conditions, k.When...)
}

// Names reports whether a value is read by its own name, and not only with all that is around it.
func (k *Key) Names(path fieldpath.Path) bool {
	for _, step := range path {
		if k = k.next(step.Key); k == nil {
			return false
		}
	}
	return true
}

// Leaves returns the keys that are read and have none below them, in the order of their paths.
func (k *Key) Leaves() (leaves []*Key) {
	for _, name := range slices.Sorted(maps.Keys(k.below)) {
		if child := k.below[name]; len(child.below) > 0 {
			leaves = append(leaves, child.Leaves()...)
		} else {
			leaves = append(leaves, child)
		}
	}
	return leaves
}

// Reads reports whether a value is read, or any below it.
func (k *Key) Reads(path fieldpath.Path) bool {
	for depth, step := range path {
		// What is only tested, as by "if", counts with all its keys.
		if k.isWhole || len(k.below) == 0 && k.parent == nil && depth > 0 || step.IsIndex {
			return true
		} else if k = k.next(step.Key); k == nil {
			return false
		}
	}
	return true
}

func (k *Key) next(name string) *Key {
	if k.parent != nil && name == "global" {
		return k.parent.next(name)
	}
	return k.below[name]
}

// Nearest returns the key that an unread one seems to mean: a sibling with a like name, or its namesake
// in another place. It is nil if there is none.
func (k *Key) Nearest(unread fieldpath.Path) fieldpath.Path {
	above, name, parent := unread[:len(unread)-1], unread[len(unread)-1].Key, k
	for _, step := range above {
		parent = parent.next(step.Key)
	}
	if sibling, found := suggest.Closest(name, slices.Collect(maps.Keys(parent.below))); found {
		return above.Child(sibling)
	}
	// A key is more often one level off than in another branch.
	var nearest fieldpath.Path
	best := 3
	k.walk(nil, func(path fieldpath.Path) {
		shared := 0
		for shared < len(above) && shared < len(path)-1 && path[shared] == above[shared] {
			shared++
		}
		distance := len(above) + len(path) - 1 - 2*shared
		if path[len(path)-1].Key != name || distance > best {
			return
		} else if nearest = path; distance == best {
			// Several are as near, as every component has its "enabled".
			nearest = nil
		}
		best = distance
	})
	return nearest
}

func (k *Key) walk(at fieldpath.Path, visit func(fieldpath.Path)) {
	for name, child := range k.below {
		visit(at.Child(name))
		child.walk(at.Child(name), visit)
	}
}
