package report

import (
	"fmt"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

func textReport(d digest, since progression) string {
	p := &printer{color: d.Color}
	if d.OfReleases {
		p.releases(d)
	} else {
		for _, s := range d.scenarios {
			p.line(p.paint(bold, oneLine(headline(s...))))
		}
	}
	for _, result := range d.results {
		p.block(d.heading("manifest", result), result.Manifest, nil)
	}
	for _, g := range d.shown() {
		p.finding(d, g, since.added[g.fingerprint])
	}
	for _, result := range d.results {
		if d.OfReleases {
			p.effects(result, d.Verbose)
		} else {
			p.changes(result, d.heading("changes", result), d.Verbose)
		}
		p.block(d.heading("diff", result), result.Diff, diffStyles)
		p.repairs(result, d.heading("repairs", result))
	}
	for _, result := range d.results {
		p.skipped(result)
	}
	for _, same := range lists.GroupBy(d.unchecked, uncheckedCause) {
		p.unchecked(same...)
	}
	p.paragraph()
	for _, line := range d.unknownKinds() {
		p.line(line)
	}
	p.paragraph()
	for _, g := range since.fixed {
		p.line(p.paint(green, "fixed"), " ", string(g.Severity), "[", oneLine(g.Rule), "]: ", oneLine(g.Message))
	}

	p.paragraph()
	if afterwards := d.afterwards(); afterwards != "" {
		p.line(afterwards)
	}
	if explored := d.explored(); explored != "" {
		p.line(explored)
	}
	if notes := d.hiddenNotes(); notes != "" {
		p.line(p.paint(cyan, oneLine(notes)))
	}
	for _, s := range d.scenarios {
		if difference := helmDifference(s); difference != "" {
			where := ""
			if len(d.scenarios) > 1 {
				where = " for " + setting(s[0])
			}
			p.line(oneLine("The Helm majors differ" + where + ": " + difference))
		}
	}
	verdict := d.summary()
	p.line(p.paint(verdict.style, verdict.word), ": ", verdict.reason)
	return p.String()
}

// heading names the result too when the report has several.
func (r Report) heading(name string, result *finding.Result) string {
	if len(r.Results) > 1 {
		name += " for " + label(result)
	}
	return oneLine(name) + ":"
}

var diffStyles = map[string]style{"+": green, "-": red, "@@": cyan}

// block writes a text, if there is one, under its heading. styles colours the lines by how they begin.
func (p *printer) block(heading, text string, styles map[string]style) {
	if text == "" {
		return
	}
	p.paragraph()
	p.line(p.paint(bold, heading))
	for _, line := range lines(text) {
		for prefix, s := range styles {
			if strings.HasPrefix(line, prefix) {
				line = p.paint(s, line)
			}
		}
		p.line(line)
	}
}

// changes always names what is deleted, because that is what nobody expects.
func (p *printer) changes(result *finding.Result, heading string, verbose bool) {
	changes := result.Changes
	if changes == nil {
		return
	}
	p.paragraph()
	p.line(p.paint(bold, heading), fmt.Sprintf(" %d created, %d changed, %d unchanged, %d deleted",
		len(changes.Created), len(changes.Changed), changes.Unchanged, len(changes.Deleted)))
	list := func(mark string, objects []finding.Object) {
		for _, object := range objects {
			p.line("  ", mark, " ", oneLine(object.String()))
		}
	}
	if verbose {
		list(p.paint(green, "+"), changes.Created)
		list(p.paint(yellow, "~"), changes.Changed)
	}
	list(p.paint(red, "-"), changes.Deleted)
}

func (p *printer) repairs(result *finding.Result, heading string) {
	repairs := result.Repairs
	if repairs == nil {
		return
	}
	p.paragraph()
	if len(repairs.Steps) == 0 {
		p.line(p.paint(bold, heading), " chartcheck has none to offer")
		return
	}
	p.line(p.paint(bold, heading))
	for _, step := range repairs.Steps {
		p.line("  ", oneLine(step.Summary+bracketed(step.File)))
		for _, line := range lines(step.Command) {
			p.line("    ", p.paint(bold, line))
		}
	}
	outcome := p.paint(red, "still fails")
	if repairs.Passes {
		outcome = p.paint(green, "passes")
	}
	p.line("  With these applied in the sandbox, the upgrade ", outcome, ". The cluster was not changed.")
	for _, message := range repairs.Remaining {
		p.line("  remaining: ", oneLine(message))
	}
}

// unchecked takes results that have one cause.
func (p *printer) unchecked(same ...*finding.Result) {
	p.paragraph()
	p.line(p.paint(yellow, "unchecked"), ": ", oneLine(uncheckedTitle(same[0])), andOthers(same))
	for _, line := range lines(uncheckedCause(same[0])) {
		p.line("  ", line)
	}
}
