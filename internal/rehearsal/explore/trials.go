package explore

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// trial is a variant, for the sake of one switch in it.
type trial struct {
	subject *toggle
	variant variant
}

// gates are its other flips.
func (t trial) gates() variant {
	return t.variant.without(t.subject)
}

// firstTrials tries each switch where the templates read it. Every switch's first way comes before any second one.
func (b *board) firstTrials() []trial {
	s := &solver{board: b, solved: map[goal][]variant{}}
	ranks := make([][]trial, mostWays)
	for _, t := range b.toggles {
		if t.isSkipped {
			continue
		} else if !b.read.Reads(t.path) {
			t.outcome = withoutEffect
			continue
		}
		ways := s.ways(&reads.Condition{Test: reads.Places, Parts: b.read.Uses(t.path)}, true)
		if t.isUnreachable = len(ways) == 0 && len(b.read.Uses(t.path)) > 0; len(ways) == 0 {
			ways = []variant{nil}
		}
		t.gates = changes(ways[0])
		for rank, way := range ways {
			ranks[rank] = append(ranks[rank], trialsOf(t, changes(way))...)
		}
	}
	return slices.Concat(ranks...)
}

func trialsOf(t *toggle, gates variant) (trials []trial) {
	for _, value := range t.others {
		flipped, _ := gates.without(t).with(flip{t, value})
		trials = append(trials, trial{t, flipped})
	}
	return trials
}

// secondTrials are for the switches that had no effect or were refused. The templates may gate or validate those in a
// way that cannot be followed, so each is tried with its sections on, and with each of its neighbours.
func (b *board) secondTrials() (trials []trial) {
	readers := map[*toggle]sets.Set[string]{}
	for _, t := range b.toggles {
		readers[t], _ = b.read.Readers(t.path)
	}
	for _, t := range b.toggles {
		if t.isSkipped || t.outcome != withoutEffect && t.outcome != refused || !b.read.Reads(t.path) {
			continue
		}
		gates, agree := t.gates.with(b.enablersOf(t)...)
		if !agree {
			gates = t.gates
		}
		trials = slices.Concat(trials, trialsOf(t, nil), trialsOf(t, gates))
		for _, neighbour := range b.neighboursOf(t, gates, readers) {
			if more, agree := gates.with(neighbour); agree {
				trials = append(trials, trialsOf(t, more)...)
			}
		}
	}
	return trials
}

// enablersOf turns on each section that a switch is in.
func (b *board) enablersOf(t *toggle) (gates variant) {
	for _, other := range b.toggles {
		section := other.path[:len(other.path)-1]
		if len(section) > 0 && t.path.HasPrefix(section) && other.given == false && !other.isSkipped &&
			isEnabler(other.path[len(section)].Key) {
			gates = append(gates, flip{other, true})
		}
	}
	return gates
}

func isEnabler(key string) bool {
	return slices.Contains([]string{"enabled", "enable", "create"}, strings.ToLower(key))
}

// neighboursOf flips the nearest switches that share a template with one, or with its gates.
func (b *board) neighboursOf(t *toggle, gates variant, readers map[*toggle]sets.Set[string]) (flips []flip) {
	own, _ := gates.without(t).with(flip{t, nil})
	var templates sets.Set[string]
	for _, f := range own {
		templates = templates.Union(readers[f.toggle])
	}
	others := lists.Filter(b.toggles, func(other *toggle) bool {
		return !other.isSkipped && other.outcome != passedOn && len(own.without(other)) == len(own) &&
			len(templates.Intersection(readers[other])) > 0
	})
	slices.SortStableFunc(others, func(a, b *toggle) int { return own.nearness(b.path) - own.nearness(a.path) })
	for _, other := range others {
		for _, value := range other.others {
			flips = append(flips, flip{other, value})
		}
	}
	return flips[:min(len(flips), mostWays)]
}
