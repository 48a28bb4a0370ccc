package report

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const (
	eraseLine            = "\r\x1b[K"
	defaultTerminalWidth = 80
)

// Progress is one line on a terminal that overwrites itself. It is safe for concurrent use.
type Progress struct {
	w        io.Writer
	terminal bool

	mu    sync.Mutex
	shown string
}

// NewProgress returns a Progress that stays silent unless w is a terminal.
func NewProgress(w io.Writer, terminal bool) *Progress {
	return &Progress{w: w, terminal: terminal}
}

// Set replaces the line.
func (p *Progress) Set(text string) {
	if !p.terminal {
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
