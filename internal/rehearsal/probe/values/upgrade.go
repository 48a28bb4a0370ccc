package values

import (
	"context"
	"slices"
	"text/template"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// findForgotten is for an upgrade that is given values, and so drops those of the last.
func (s *survey) findForgotten() {
	options, given := s.e.Options, s.Chart.Given()
	if len(given) == 0 || options.ReuseValues || options.ResetThenReuseValues || options.ResetValues || s.e.Listed {
		return
	}
	for _, path := range leaves(s.Run.StoredValues) {
		earlier, _ := path.Get(s.Run.StoredValues)
		now, _ := path.Get(s.Run.Values())
		if isGiven(given, path) {
			s.e.Values.GivenAgain++
		} else if !isSame(earlier, now) && s.read().Reads(path) {
			s.e.Values.Forgotten = append(s.e.Values.Forgotten, path)
		}
	}
}

// isGiven is also true where something other than a map, such as null, is given in place of a parent.
func isGiven(values map[string]any, path fieldpath.Path) bool {
	value, has := values[path[0].Key]
	if below, isMap := value.(map[string]any); isMap && len(path) > 1 {
		return isGiven(below, path[1:])
	}
	return has
}

func (s *survey) findSkippedDefaults(ctx context.Context) {
	if !s.Run.Upgrade || !s.e.Options.ReuseValues || s.e.Options.ResetValues || s.Release.Chart.Source.NoDefaults {
		return
	}
	defaults := s.Chart.Root.Defaults
	skipped := slices.DeleteFunc(leaves(defaults), func(path fieldpath.Path) bool {
		value, _ := path.Get(defaults)
		isSet, _ := template.IsTrue(value)
		return !isSet || isGiven(s.Run.Values(), path) || isGiven(s.Run.StoredValues, path) ||
			isGiven(s.Chart.Given(), path)
	})
	s.e.Values.SkippedDefaults = culprits(skipped, 3, func(paths []fieldpath.Path) bool {
		changes, err := s.changes(ctx, nested(paths, defaults))
		return changes && err == nil
	})
}
