package worker

import (
	"bytes"
	"io"
	"regexp"
)

var (
	// dumpStart matches the first line of what Go prints when a program crashes.
	dumpStart = regexp.MustCompile(`^(?:panic|fatal error|runtime|SIG[A-Z]+): |^unexpected fault address`)
	exhausted = regexp.MustCompile(`out of memory|cannot allocate memory|goroutine stack exceeds|failed to reserve`)
)

// crashFilter passes a child's standard error on, less such a dump.
type crashFilter struct {
	out io.Writer
	// debug passes the dump on too, unless a template has exhausted the heap or the stack.
	debug                bool
	line                 []byte
	crashed, outOfMemory bool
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
	if dumpStart.Match(f.line) {
		f.crashed, f.outOfMemory = true, f.outOfMemory || exhausted.Match(f.line)
	}
	if !f.outOfMemory && (!f.crashed || f.debug) && f.out != nil && len(f.line) > 0 {
		_, _ = f.out.Write(f.line) // A log that cannot be written must not end the child.
	}
	f.line = f.line[:0]
}
