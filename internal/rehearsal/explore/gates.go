package explore

import (
	"cmp"
	"fmt"
	"slices"
	"text/template"

	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// solver finds the values of switches under which a condition of the templates holds. It only proposes: a render
// shows whether it was right.
type solver struct {
	*board
	solved map[goal][]variant
}

type goal struct {
	*reads.Condition
	want bool
}

// ways returns the best few. Each also names the switches that must stay as they are.
func (s *solver) ways(c *reads.Condition, want bool) []variant {
	if known, isKnown := s.solved[goal{c, want}]; isKnown {
		return known
	}
	s.solved[goal{c, want}] = nil // for a cycle
	ways := s.solve(c, want)
	slices.SortStableFunc(ways, func(a, b variant) int { return cmp.Compare(len(changes(a)), len(changes(b))) })
	var best []variant
	for _, way := range ways {
		isTwin := func(other variant) bool { return slices.Equal(changes(other), changes(way)) }
		if len(best) < mostWays && !slices.ContainsFunc(best, isTwin) {
			best = append(best, way)
		}
	}
	s.solved[goal{c, want}] = best
	return best
}

func (s *solver) solve(c *reads.Condition, want bool) []variant {
	always := []variant{nil}
	switch c.Test {
	case reads.IsTrue:
		return s.choose(c.Key, func(value any) bool { truth, _ := template.IsTrue(value); return truth == want })
	case reads.Equals:
		return s.choose(c.Key, func(value any) bool { return (fmt.Sprint(value) == c.Text) == want })
	case reads.Not:
		return s.ways(c.Parts[0], !want)
	case reads.FirstSet:
		return s.ways(lists.Filter(c.Parts, s.isSet)[0], want)
	case reads.Tagged:
		if tags := lists.Filter(c.Parts, s.isSet); len(tags) > 0 {
			return s.solve(&reads.Condition{Test: reads.Any, Parts: tags}, want)
		}
		fallthrough
	case reads.Runs:
		if !want {
			return nil
		}
	case reads.All, reads.Any, reads.Places:
		if (c.Test == reads.All) == want {
			return s.together(c.Parts, want)
		}
		return s.either(c, want)
	}
	return always
}

// isSet is false of a test of a key that has no value.
func (s *solver) isSet(test *reads.Condition) bool {
	if test.Key == nil {
		return true
	}
	value, _ := test.Key.Path.Get(s.values)
	return value != nil
}

func (s *solver) choose(key *reads.Key, fits func(value any) bool) []variant {
	t := s.byName[nameOf(key.Path)]
	if t == nil {
		if value, _ := key.Path.Get(s.values); fits(scalarOrSelf(value)) {
			return []variant{nil}
		}
		return nil
	}
	choices := []any{t.given}
	if !t.isSkipped {
		choices = append(choices, t.others...)
	}
	if at := slices.IndexFunc(choices, fits); at >= 0 {
		return []variant{{{t, choices[at]}}}
	}
	return nil
}

func scalarOrSelf(value any) any {
	if plain := scalar(value); plain != nil {
		return plain
	}
	return value
}

func (s *solver) together(parts []*reads.Condition, want bool) []variant {
	ways := []variant{nil}
	for _, part := range parts {
		var longer []variant
		for _, way := range ways {
			for _, more := range s.ways(part, want) {
				if joined, agree := way.with(more...); agree && len(longer) < mostWays*mostWays {
					longer = append(longer, joined)
				}
			}
		}
		ways = longer
	}
	return ways
}

// either needs only one way to make an expression true, but each place is another use.
func (s *solver) either(c *reads.Condition, want bool) (ways []variant) {
	for _, part := range c.Parts {
		ways = append(ways, s.ways(part, want)...)
	}
	if free := slices.IndexFunc(ways, func(way variant) bool { return len(changes(way)) == 0 }); free >= 0 &&
		c.Test != reads.Places {
		return ways[free : free+1]
	}
	return ways
}

// changes are the part of a way that differs from the given values.
func changes(way variant) variant {
	return lists.Filter(way, func(f flip) bool { return f.value != f.given })
}
