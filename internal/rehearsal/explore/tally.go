package explore

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

func (b *board) with(wanted outcome) (names []string) {
	for _, t := range b.toggles {
		came := t.outcome
		if came == withoutEffect && b.unreachable[t] {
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
		Tried: len(b.with(tried)), Refused: len(b.with(refused)), NeedingValue: len(b.with(needsValue)),
		WithoutEffect: len(b.with(withoutEffect)), Unreached: len(b.with(untried)), PassedOn: len(b.with(passedOn)),
		Skipped: len(lists.Filter(b.toggles, func(t *toggle) bool { return t.isSkipped })),
	}
}

// notes name the switches that were not tried.
func (b *board) notes() (notes []finding.Finding) {
	const supply = "give the values with -f or --set, or under the chart's explore in chartcheck.yaml"
	note := func(why string, names, details []string, hint string) *finding.Finding {
		notes = append(notes, rules.Unexplored(why, names).Finding)
		last := &notes[len(notes)-1]
		last.Detail, last.Hint = strings.Join(details, "\n"), hint
		return last
	}
	if names := b.with(refused); len(names) > 0 {
		var reasons []string
		for _, name := range names {
			reasons = append(reasons, name+": "+strings.Join(strings.Fields(b.byName[name].reason), " "))
		}
		note("the chart refuses them", names, reasons, supply)
	}
	if names := b.with(needsValue); len(names) > 0 {
		note("they need a value", names, names, supply)
	}
	if names := b.with(withoutEffect); len(names) > 0 {
		note("they change no object", names, names, "")
	}
	if names := b.with(passedOn); len(names) > 0 {
		note("the chart only passes them on", names, names, "")
	}
	if names := b.with(untried); len(names) > 0 {
		note("the exploration ended first", names, names, "skip others in chartcheck.yaml").Prominent = true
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
