package report

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	eraseLine            = "\r\x1b[K"
	defaultTerminalWidth = 80
	// longestSilence is how long a log goes without a line during a step.
	longestSilence = 10 * time.Second
)

// Progress is one line on a terminal that overwrites itself. It is safe for concurrent use.
type Progress struct {
	w        io.Writer
	terminal bool

	mu    sync.Mutex
	shown string
	// logged is when a line was last written to a log, since Clear.
	logged time.Time
}

// NewProgress returns a Progress that writes to a log, which is no terminal, only during steps.
func NewProgress(w io.Writer, terminal bool) *Progress {
	return &Progress{w: w, terminal: terminal}
}

// Step is Set for what a log must have too.
func (p *Progress) Step(text string) {
	if p.terminal {
		p.Set(text)
	} else {
		p.log(text, true)
	}
}

func (p *Progress) log(text string, isStep bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text == "" {
		p.logged = time.Time{}
	} else if isStep || !p.logged.IsZero() && time.Since(p.logged) > longestSilence {
		p.logged = time.Now()
		_, _ = io.WriteString(p.w, defuse(oneLine(text))+"\n")
	}
}

// Set replaces the line.
func (p *Progress) Set(text string) {
	if !p.terminal {
		p.log(text, false)
		return
	}
	// A line that wraps can no longer be overwritten.
	room := p.width() - 1
	text = clip(oneLine(text), room)
	for columns(text) > room {
		text = clip(text, len([]rune(text))-1)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if text != p.shown {
		p.shown = text
		_, _ = io.WriteString(p.w, eraseLine+text) // Lost progress is no reason to stop a check.
	}
}

// Clear erases the line, so that other output can follow.
func (p *Progress) Clear() {
	p.Set("")
}

func (p *Progress) width() int {
	if file, ok := p.w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			return width
		}
	}
	return defaultTerminalWidth
}
