package report

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// style is the parameter of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	blue   style = "1;34"
	cyan   style = "1;36"
)

func severityStyle(severity finding.Severity) style {
	switch severity {
	case finding.Error:
		return red
	case finding.Warning:
		return yellow
	}
	return cyan
}

func verdictStyle(verdict finding.Verdict) style {
	switch verdict {
	case finding.Pass:
		return green
	case finding.Fail:
		return red
	}
	return yellow
}

// printer collects lines of text. What it is given must already have been through oneLine or lines.
type printer struct {
	color bool
	text  strings.Builder
	// gap is set when a blank line is owed before the next one.
	gap bool
}

func (p *printer) paint(s style, text string) string {
	if !p.color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *printer) line(parts ...string) {
	if p.gap && p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
	p.gap = false
	p.text.WriteString(strings.Join(parts, ""))
	p.text.WriteByte('\n')
}

func (p *printer) paragraph() {
	p.gap = true
}

func (p *printer) String() string {
	return defuse(p.text.String())
}
