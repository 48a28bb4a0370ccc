package report

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// style is the parameter of an ANSI colour sequence.
type style string

const (
	bold   style = "1"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	blue   style = "1;34"
	cyan   style = "1;36"
)

var (
	severityStyles = map[finding.Severity]style{finding.Error: red, finding.Warning: yellow, finding.Note: cyan}
	verdictStyles  = map[finding.Verdict]style{
		finding.Pass: green, finding.Fail: red, finding.Unchecked: yellow, finding.Skipped: cyan,
	}
)

// printer collects lines of text. What it is given must already have been through oneLine or lines.
type printer struct {
	color bool
	text  strings.Builder
	// gap is set when a blank line is owed before the next one.
	gap bool
}

func (p *printer) paint(s style, text string) string {
	if !p.color || text == "" {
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
