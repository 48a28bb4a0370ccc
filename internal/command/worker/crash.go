package worker

import (
	"bytes"
	"io"
	"regexp"
)

// runtimeGivesUp matches the first line of what Go prints when a template exhausts the heap or the stack.
var runtimeGivesUp = regexp.MustCompile(`^(?:fatal error|runtime): (?:runtime: )?` +
	`(?:out of memory|cannot allocate memory|goroutine stack exceeds)`)

// crashFilter passes a child's standard error on, less the stack dump that follows such a line.
// Other crashes are chartcheck's own bugs, and their dumps are wanted.
type crashFilter struct {
	out         io.Writer
	line        []byte
	outOfMemory bool
}

func (f *crashFilter) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if f.line = append(f.line, part...); bytes.HasSuffix(part, []byte("\n")) {
			f.flush()
		}
	}
	return len(data), nil
}

func (f *crashFilter) flush() {
	f.outOfMemory = f.outOfMemory || runtimeGivesUp.Match(f.line)
	if !f.outOfMemory && f.out != nil && len(f.line) > 0 {
		_, _ = f.out.Write(f.line) // A log that cannot be written must not end the child.
	}
	f.line = f.line[:0]
}
