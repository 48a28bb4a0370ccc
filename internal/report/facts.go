package report

import (
	"fmt"
	"strings"
)

// maxOccurrences keeps a finding that is in every cell of a large matrix from filling the screen.
const maxOccurrences = 12

// fact is a labelled remark below a finding. Its lines are already escaped.
type fact struct {
	name  string
	lines []string
}

func (d digest) facts(g *group) []fact {
	var facts []fact
	add := func(name string, lines ...string) {
		if len(lines) > 0 && lines[0] != "" || len(lines) > 1 {
			facts = append(facts, fact{name, lines})
		}
	}
	add("with", oneLine(g.Set))
	for _, value := range g.values {
		origin := "a --set flag"
		if value.File != "" {
			origin = position(value.File, value.Line)
		}
		add("value", oneLine(origin+bracketed(value.Path)))
	}
	add("schema", oneLine(g.Schema))
	add("policy", oneLine(g.PolicyFile))
	add("helm", oneLine(prefixed("only with Helm ", g.OnlyHelm)))
	if len(d.scenarios) > 1 {
		add("in", d.occurrences(g)...)
	}
	if d.Verbose {
		add("detail", lines(g.Detail)...)
	}
	add("hint", lines(g.Hint)...)
	return facts
}

func (d digest) occurrences(g *group) []string {
	var labels []string
	scenarios := scenariosOf(g.results)
	for i, s := range scenarios {
		if i == maxOccurrences && !d.Verbose {
			return append(labels, fmt.Sprintf("and %d more", len(scenarios)-i))
		}
		text := label(s...)
		if own := g.sets[s[0]]; own != g.Set {
			text += ", with " + own
		}
		labels = append(labels, oneLine(text))
	}
	return labels
}

// annotate places the finding for a format that shows the source by itself, and words it as escaped lines.
func (d digest) annotate(g *group) (at location, message []string) {
	at, g = d.anchor(g), d.withRepoPaths(g)
	message = []string{oneLine(g.Message)}
	if g.Source != nil && !at.exact {
		message = append(message, "at: "+oneLine(position(g.Source.File, g.Source.Line)))
	}
	if g.Template != nil {
		message = append(message, "template: "+oneLine(position(g.Template.File, g.Template.Line)))
	}
	for _, f := range d.facts(g) {
		message = append(message, f.name+": "+f.lines[0])
		for _, line := range f.lines[1:] {
			message = append(message, strings.Repeat(" ", len(f.name)+2)+line)
		}
	}
	return at, message
}
