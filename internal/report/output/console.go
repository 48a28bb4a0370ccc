// Package output sends reports and messages to where the flags ask for them.
package output

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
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

// Say writes a labelled message to standard error.
func (c *Console) Say(label, text string) {
	c.Progress.Clear()
	text = strings.ReplaceAll(inert(strings.TrimSpace(text)), "\n", "\n  | ")
	_, _ = fmt.Fprintf(c.Err, "%s: %s\n", label, text) // There is nowhere left to report a failure.
}

// Log is standard error for the libraries' logs, which must come in whole lines.
func (c *Console) Log() io.Writer {
	return logWriter{c.Err}
}

type logWriter struct{ out io.Writer }

func (l logWriter) Write(lines []byte) (int, error) {
	_, err := fmt.Fprintln(l.out, inert(string(lines)))
	return len(lines), err
}

// inert is for a text that may quote a chart, or an address with a password.
func inert(text string) string {
	return report.Inert(new(redact.Redactor).Text(text))
}
