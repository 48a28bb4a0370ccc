package explore

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

func (b *board) namesOf(wanted outcome) (names []string) {
	for _, t := range b.toggles {
		came := t.outcome
		if came == withoutEffect && t.isUnreachable {
			came = needsValue
		}
		if came == wanted && !t.isSkipped {
			names = append(names, t.name)
		}
	}
	return names
}

func (b *board) tally(variants int) *finding.Exploration {
	return &finding.Exploration{
		Switches: len(b.toggles), Variants: variants, Budget: mostVariants,
		Tried: len(b.namesOf(tried)), Refused: len(b.namesOf(refused)),
		NeedingValue: len(b.namesOf(needsValue)), WithoutEffect: len(b.namesOf(withoutEffect)),
		Unreached: len(b.namesOf(untried)), PassedOn: len(b.namesOf(passedOn)),
		Skipped: len(lists.Filter(b.toggles, func(t *toggle) bool { return t.isSkipped })),
	}
}

// notes name the switches that were not tried.
func (b *board) notes() (notes []finding.Finding) {
	const supply = "give the values with -f or --set, or under the chart's explore in chartcheck.yaml"
	for _, each := range []struct {
		outcome
		why, hint string
	}{
		{refused, "the chart refuses them", supply}, {needsValue, "they need a value", supply},
		{withoutEffect, "they change no object", ""}, {passedOn, "the chart only passes them on", ""},
		{untried, "the exploration ended first", ""},
	} {
		if names := b.namesOf(each.outcome); len(names) > 0 {
			note := rules.Unexplored(each.why, names).Finding
			note.Detail, note.Hint, note.Prominent = strings.Join(names, "\n"), each.hint, each.outcome == untried
			notes = append(notes, note)
		}
	}
	for _, name := range b.unmatched {
		var known []string
		for _, t := range b.toggles {
			known = append(known, t.name)
		}
		unknown := rules.NotChecked("chartcheck.yaml names %s, which is no switch of the chart", name).Prominently()
		unknown.Hint = suggest.Advice(name, known, "try gives any value its choices")
		notes = append(notes, unknown.Finding)
	}
	return notes
}
