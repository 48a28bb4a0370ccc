package redact

import (
	"bytes"
	"io"
	"sync"
)

// Writer cleans what is written to out, a whole line at a time. The result is also an io.Closer,
// whose Close writes an unfinished last line and leaves out open.
func (r *Redactor) Writer(out io.Writer) io.Writer {
	return &lineWriter{redactor: r, out: out}
}

type lineWriter struct {
	redactor *Redactor
	out      io.Writer

	mutex   sync.Mutex
	pending bytes.Buffer
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.pending.Write(data)
	if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
		unfinished := len(data) - end - 1
		if err := w.flush(w.pending.Len() - unfinished); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *lineWriter) Close() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.flush(w.pending.Len())
}

func (w *lineWriter) flush(length int) error {
	_, err := io.WriteString(w.out, w.redactor.Text(string(w.pending.Next(length))))
	return err
}
