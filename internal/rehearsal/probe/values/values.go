// Package values finds out what did not get from a release's values into its objects as it was meant to.
// It renders the chart again only to confirm what looks like a fault.
package values

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/render"
)

// survey is of one chart of a deploy.
type survey struct {
	*deploy.Made
	e *evidence.Evidence
	// writes are the indexes of the chart's in the journal, and of is one of its objects if there are several charts.
	writes []int
	of     *render.Object
	// read returns the values that the templates can read.
	read func() *reads.Chart
	// renderTwice shows what is random. A failure leaves nothing to compare.
	renderTwice func() (first, second map[string]string)
}

// Survey fills in the evidence's Values, and says of its Lacks which are named by a value.
func Survey(ctx context.Context, e *evidence.Evidence, out *deploy.Outcome, others func() []*render.Chart) {
	surveys := []*survey{{Made: out.Main, e: e}}
	for index, entry := range e.Journal {
		if !entry.Did(render.VerbWrite) || entry.Phase != render.PhaseManifest && !entry.Phase.IsHook() {
			continue
		}
		made := out.MadeOf(entry.Object)
		at := slices.IndexFunc(surveys, func(s *survey) bool { return s.Made == made })
		if made.Run == nil {
			continue
		} else if at < 0 {
			at, surveys = len(surveys), append(surveys, &survey{Made: made, e: e, of: entry.Object})
		}
		surveys[at].writes = append(surveys[at].writes, index)
	}
	for _, s := range surveys {
		if s.Chart == nil || s.Run == nil {
			continue
		}
		s.read = sync.OnceValue(func() *reads.Chart { return reads.Of(s.Chart.Root, s.Run.Values()) })
		s.renderTwice = sync.OnceValues(func() (first, second map[string]string) {
			first, _ = s.Run.RenderWith(ctx, nil)
			second, _ = s.Run.RenderWith(ctx, nil)
			return first, second
		})
		s.findUnused(ctx, others)
		s.findRepeated()
		if s.Run.Err == nil {
			s.markGiven()
			s.findComplaints()
			s.findMangledNumbers(ctx)
			s.findForgotten()
			s.findSkippedDefaults(ctx)
			s.findRegenerated()
		}
	}
}

func (s *survey) markGiven() {
	for i, lack := range s.e.Needs.Lacks {
		names := append(slices.Collect(maps.Values(lack.Selector)), lack.Name)
		if s.hasText(func(text string) bool { return text != "" && slices.Contains(names, text) }) {
			s.e.Needs.Lacks[i].IsGiven = true
		}
	}
}

func (s *survey) hasText(fits func(string) bool) (found bool) {
	fieldpath.Walk(s.Run.Values(), func(_ fieldpath.Path, value any) bool {
		text, isText := value.(string)
		found = found || isText && fits(text)
		return !found
	})
	return found
}

// leaves returns the paths of the values that are no maps, and not null.
func leaves(values any) (paths []fieldpath.Path) {
	fieldpath.Walk(values, func(at fieldpath.Path, value any) bool {
		_, isMap := value.(map[string]any)
		if !isMap && value != nil {
			paths = append(paths, at)
		}
		return isMap
	})
	return paths
}

// nested returns values that hold only these of the others, with null for one that those lack.
func nested(paths []fieldpath.Path, from map[string]any) map[string]any {
	values := map[string]any{}
	for _, path := range paths {
		value, _ := path.Get(from)
		path.Set(values, value)
	}
	return values
}

func isSame(a, b any) bool {
	return trace.Holds(a, b) && trace.Holds(b, a)
}
