// Package lists has the operations on slices that the standard library lacks.
package lists

import "slices"

// Filter returns a new slice of the items to keep.
func Filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// GroupBy gathers the items that have the same key. Groups come in the order of their first items.
func GroupBy[T any, K comparable](all []T, keyOf func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range all {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}
