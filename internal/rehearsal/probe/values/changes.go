package values

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// changes reports whether the objects are others with these values over those in force. Null takes one away.
func (s *survey) changes(ctx context.Context, values map[string]any) (bool, error) {
	first, second := s.renderTwice()
	files, err := s.Run.RenderWith(ctx, values)
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(name string) bool {
		// What is random differs anyway.
		return first[name] == second[name] && first[name] != files[name] &&
			!reflect.DeepEqual(yamldoc.Objects(first[name]), yamldoc.Objects(files[name]))
	}), err
}

// culprits halves the paths down to those that matter by themselves, or to some that do only together.
func culprits(paths []fieldpath.Path, enough int, matter func([]fieldpath.Path) bool) []fieldpath.Path {
	if len(paths) == 0 || !matter(paths) {
		return nil
	} else if len(paths) == 1 {
		return paths
	}
	found := culprits(paths[:len(paths)/2], enough, matter)
	if len(found) < enough {
		found = append(found, culprits(paths[len(paths)/2:], enough, matter)...)
	}
	if len(found) == 0 {
		return paths
	}
	return found
}
