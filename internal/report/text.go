package report

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func textReport(r Report, since progression) string {
	p := &printer{color: r.Color}
	results := r.results()
	scenarios := scenariosOf(results)
	groups := groupsOf(results)

	for _, s := range scenarios {
		p.line(p.paint(bold, oneLine(s.headline())))
	}
	for _, result := range results {
		p.manifest(result, r.heading("manifest", result))
	}
	writer := r.factWriter()
	for _, g := range r.shown(groups) {
		p.finding(g, writer, since.added[g.fingerprint])
	}
	for _, result := range results {
		p.changes(result, r.heading("changes", result), r.Verbose)
		p.diff(result, r.heading("diff", result))
		p.repairs(result, r.heading("repairs", result))
	}
	for _, result := range r.unchecked() {
		p.unchecked(result)
	}
	p.paragraph()
	for _, g := range since.fixed {
		p.line(p.paint(green, "fixed"), " ", string(g.Severity), "[", oneLine(g.Rule), "]: ", oneLine(g.Message))
	}

	p.paragraph()
	if notes := notesSummary(groups); notes != "" && !r.Verbose {
		p.line(p.paint(cyan, oneLine(notes)))
	}
	for _, s := range scenarios {
		if difference := s.helmDifference(); difference != "" {
			where := ""
			if writer.matrix {
				where = " for " + setting(s[0])
			}
			p.line(oneLine("The Helm majors differ" + where + ": " + difference))
		}
	}
	verdict := summarize(results, groups)
	p.line(p.paint(verdictStyle(verdict.verdict), verdict.word), ": ", verdict.reason)
	return p.String()
}

// heading names the result too when the report has several.
func (r Report) heading(name string, result *finding.Result) string {
	if len(r.Results) > 1 {
		name += " for " + label(result)
	}
	return oneLine(name) + ":"
}

func (p *printer) manifest(result *finding.Result, heading string) {
	if result.Manifest == "" {
		return
	}
	p.paragraph()
	p.line(p.paint(bold, heading))
	for _, line := range lines(result.Manifest) {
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
	p.line(p.paint(bold, heading), " ", changesSummary(changes))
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

func (p *printer) diff(result *finding.Result, heading string) {
	if result.Diff == "" {
		return
	}
	p.paragraph()
	p.line(p.paint(bold, heading))
	for _, line := range lines(result.Diff) {
		lineStyle := plain
		switch {
		case strings.HasPrefix(line, "+"):
			lineStyle = green
		case strings.HasPrefix(line, "-"):
			lineStyle = red
		case strings.HasPrefix(line, "@@"):
			lineStyle = cyan
		}
		p.line(p.paint(lineStyle, line))
	}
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

func (p *printer) unchecked(result *finding.Result) {
	p.paragraph()
	p.line(p.paint(yellow, "unchecked"), ": ", oneLine(uncheckedTitle(result)))
	for _, line := range lines(uncheckedCause(result)) {
		p.line("  ", line)
	}
}
