// Package output sends reports and messages to where the flags ask for them.
package output

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/chartcheck/chartcheck/internal/report"
)

// Console is standard output, for the report, and standard error, for all else.
type Console struct {
	Out, Err io.Writer
	Getenv   func(string) string
	Progress *report.Progress
}

// NewConsole shows progress on a terminal, unless logs will be written there.
func NewConsole(out, errOut io.Writer, getenv func(string) string, debug bool) *Console {
	c := &Console{Out: out, Err: errOut, Getenv: getenv}
	c.Progress = report.NewProgress(errOut, !debug && c.isTerminal(errOut))
	return c
}

func (c *Console) isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && c.Getenv("TERM") != "dumb"
}

// Say writes a labelled message to standard error. The text may quote a chart, so nothing in it
// can act on a terminal or pass for a CI command.
func (c *Console) Say(label, text string) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			return r
		}
		return unicode.ReplacementChar
	}, strings.TrimSpace(text))
	text = strings.NewReplacer("\n", "\n  | ", "##[", "## [").Replace(text)
	c.Progress.Clear()
	_, _ = fmt.Fprintf(c.Err, "%s: %s\n", label, text) // There is nowhere left to report a failure.
}
