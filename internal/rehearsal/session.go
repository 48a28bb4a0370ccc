package rehearsal

import (
	"cmp"
	"io"
	"log/slog"
	"sync"

	"k8s.io/klog/v2"

	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// Environment is what a session needs from the program around it.
type Environment struct {
	// Debug receives the server's and Helm's logs, without secret values. It may be nil.
	Debug io.Writer
	// Progress is told what the session is doing. It may be nil.
	Progress func(text string)
	// Program runs the sandbox's server. It defaults to this program.
	Program string
}

// Session runs one rehearsal at a time, and keeps its sandbox for the next.
type Session struct {
	env   Environment
	log   *debugLog
	helms map[int]render.Helm
	// redactor is the current rehearsal's.
	redactor *redact.Redactor

	opened *openTarget
	site   *site
	// needsOpenAPI is set once a chart has needed the sandbox's OpenAPI documents.
	needsOpenAPI bool
}

// NewSession starts nothing yet.
func NewSession(env Environment) *Session {
	if env.Progress == nil {
		env.Progress = func(string) {}
	}
	s := &Session{env: env, log: &debugLog{out: env.Debug}, helms: map[int]render.Helm{}}
	s.forgetSecrets()
	return s
}

// CaptureGlobalLogs takes over the loggers that Helm and client-go keep for the whole process.
func (s *Session) CaptureGlobalLogs() {
	var handler = slog.DiscardHandler
	if s.env.Debug != nil {
		handler = slog.NewTextHandler(s.log, nil)
	}
	slog.SetDefault(slog.New(handler))
	klog.SetSlogLogger(slog.Default())
}

func (s *Session) forgetSecrets() {
	s.redactor = &redact.Redactor{}
	s.log.use(s.redactor)
}

// debug is nil when the logs are not wanted, which saves making them.
func (s *Session) debug() io.Writer {
	if s.env.Debug == nil {
		return nil
	}
	return s.log
}

func (s *Session) helm(major int) (helm render.Helm, err error) {
	if s.helms[major] == nil {
		if helm, err = render.New(major); err != nil {
			return nil, err
		}
		s.helms[major] = helm
	}
	return s.helms[major], nil
}

// Close stops the sandbox.
func (s *Session) Close() error {
	if s.site == nil {
		return nil
	}
	defer func() { s.site = nil }()
	return s.site.Sandbox.Stop()
}

// debugLog outlives the redactors, as the sandbox that writes to it does.
type debugLog struct {
	out     io.Writer
	mutex   sync.Mutex
	cleaned io.Writer
}

func (l *debugLog) use(redactor *redact.Redactor) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.cleaned = redactor.Writer(cmp.Or(l.out, io.Discard))
}

func (l *debugLog) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.cleaned.Write(data)
}
