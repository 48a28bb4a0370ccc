package values

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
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
	if len(skipped) == 0 {
		return
	}
	first, err := s.Run.RenderWith(ctx, nil)
	second, secondErr := s.Run.RenderWith(ctx, nil)
	if err != nil || secondErr != nil {
		return
	}
	s.e.Values.SkippedDefaults = culprits(skipped, func(paths []fieldpath.Path) bool {
		files, err := s.Run.RenderWith(ctx, nested(paths, defaults))
		return err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(name string) bool {
			// What is random differs anyway.
			return first[name] == second[name] && !isSameYAML(first[name], files[name])
		})
	})
}

func isSameYAML(a, b string) bool {
	return a == b || reflect.DeepEqual(yamldoc.Objects(a), yamldoc.Objects(b))
}

// culprits halves the paths down to a few that matter by themselves, or to some that do only together.
func culprits(paths []fieldpath.Path, matter func([]fieldpath.Path) bool) []fieldpath.Path {
	const enough = 3
	if !matter(paths) {
		return nil
	} else if len(paths) == 1 {
		return paths
	}
	found := culprits(paths[:len(paths)/2], matter)
	if len(found) < enough {
		found = append(found, culprits(paths[len(paths)/2:], matter)...)
	}
	if len(found) == 0 {
		return paths
	}
	return found
}

// renewable matches a certificate or its key, a salted hash and a time, which may well differ each time.
var renewable = regexp.MustCompile(`-----BEGIN |\$2[aby]\$|^\d{4}-\d\d-\d\d`)

// findRegenerated tells a value that the templates make up from one that the user has changed.
func (s *survey) findRegenerated(ctx context.Context) {
	if len(s.e.Cluster.Gaps[evidence.GapLookup]) > 0 {
		return
	}
	renderTwice := sync.OnceValues(func() (first, second map[string]string) {
		// A failure leaves nothing to compare.
		first, _ = s.Run.RenderWith(ctx, nil)
		second, _ = s.Run.RenderWith(ctx, nil)
		return first, second
	})
	for _, index := range s.writes {
		entry := s.e.Journal[index]
		if entry.Stated.GetKind() != "Secret" || entry.Stored == nil {
			continue
		}
		before := s.e.AtStart(workload.TargetOf(entry.Stored))
		for _, key := range workload.Offers(entry.Stored) {
			old, now := secretAt(before, key), secretAt(entry.Stored, key)
			if old == "" || old == now || renewable.MatchString(now) {
				continue
			}
			first, second := renderTwice()
			one, other := twinsOf(entry.Object, first), twinsOf(entry.Object, second)
			if len(one) > 0 && len(other) > 0 && secretAt(one[0], key) != secretAt(other[0], key) {
				s.e.Values.Regenerated = append(s.e.Values.Regenerated, evidence.Regenerated{Entry: index, Key: key})
			}
		}
	}
}

func secretAt(secret *unstructured.Unstructured, key string) string {
	if secret == nil {
		return ""
	}
	plain, _ := textAt(secret, fieldpath.Keys("stringData", key))
	decoded, _ := textAt(secret, fieldpath.Keys("data", key))
	return cmp.Or(plain, decoded)
}
