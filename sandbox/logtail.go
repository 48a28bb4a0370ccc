package sandbox

import (
	"io"
	"strings"
	"sync"
)

// logTail keeps the end of the server's log, which holds the cause when the server exits.
type logTail struct {
	copyTo io.Writer
	mutex  sync.Mutex
	tail   []byte
}

func (l *logTail) Write(data []byte) (int, error) {
	const kept = 256 << 10
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.tail = append(l.tail, data...)
	if len(l.tail) > 2*kept {
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-kept:]...)
	}
	if l.copyTo != nil {
		_, _ = l.copyTo.Write(data)
	}
	return len(data), nil
}

// lastWords returns the first line that tells of a fatal fault, or "".
func (l *logTail) lastWords() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for line := range strings.Lines(string(l.tail)) {
		line = strings.TrimSpace(line)
		for _, mark := range []string{"Error: ", "panic: ", "fatal error: "} {
			if strings.HasPrefix(line, mark) {
				return strings.TrimPrefix(line, "Error: ")
			}
		}
		_, message, isKlog := strings.Cut(line, "] ")
		if isKlog && (line[0] == 'F' || strings.Contains(line, `"command failed"`)) {
			return message
		}
	}
	return ""
}
