package explore

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
)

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
		b.unreachable[t] = len(ways) == 0 && len(b.read.Uses(t.path)) > 0
		for rank, way := range ways {
			ranks[rank] = append(ranks[rank], trialsOf(t, s.flips(way))...)
		}
	}
	b.trials = slices.Concat(ranks...)
	return slices.Clone(b.trials)
}

func trialsOf(t *toggle, gates variant) (trials []trial) {
	for _, value := range t.others {
		flipped, _ := gates.without(t).with(flip{t, value})
		trials = append(trials, trial{t, flipped})
	}
	return trials
}

// secondTrials are for the switches that the first could not try.
func (b *board) secondTrials(outcomeOf func(trial) outcome) (trials []trial) {
	for _, t := range b.toggles {
		if !t.isSkipped && t.outcome <= withoutEffect && b.read.Reads(t.path) {
			// The templates may gate it in a way that cannot be followed.
			trials = slices.Concat(trials, trialsOf(t, nil), trialsOf(t, b.enablersOf(t)))
		}
	}
	for _, first := range b.trials {
		if outcomeOf(first) == refused && first.subject.outcome == refused {
			trials = append(trials, b.waysAround(first)...)
		}
	}
	return trials
}

// enablersOf turns on each section that a switch is in.
func (b *board) enablersOf(t *toggle) (gates variant) {
	for _, other := range b.toggles {
		section, name := other.path[:len(other.path)-1], strings.ToLower(other.path[len(other.path)-1].Key)
		if len(section) > 0 && t.path.HasPrefix(section) && other.given == false && !other.isSkipped &&
			slices.Contains([]string{"enabled", "enable", "create"}, name) {
			gates = append(gates, flip{other, true})
		}
	}
	return gates
}

// waysAround adds the flips that avoid a call of fail, as where one of two switches must be on.
func (b *board) waysAround(failed trial) (trials []trial) {
	s := &solver{board: b, fixed: failed.variant, solved: map[goal][]variant{}}
	isSubject := func(c *reads.Condition) bool { return c.Key != nil && slices.Equal(c.Key.Path, failed.subject.path) }
	for _, refusal := range b.read.Refusals {
		if !reads.Mentions([]*reads.Condition{refusal}, isSubject) {
			continue
		}
		for _, way := range s.ways(refusal, false) {
			if around, _ := failed.variant.with(s.flips(way)...); len(around) > len(failed.variant) {
				trials = append(trials, trial{failed.subject, around})
			}
		}
	}
	return trials[:min(len(trials), mostWays-1)]
}
