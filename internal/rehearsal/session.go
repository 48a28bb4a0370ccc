// Package rehearsal plays a plan: it reads the target, runs each operation in a sandbox, and has
// the evidence judged, located and redacted.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	"k8s.io/klog/v2"

	"github.com/chartcheck/chartcheck/internal/cluster/companion"
	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/internal/rehearsal/siblings"
)

// Environment is what a session needs from the program around it.
type Environment struct {
	// Debug receives the server's and Helm's logs, without secret values. It may be nil.
	Debug io.Writer
	// Progress is told what the session is doing. It may be nil.
	Progress func(text string)
	// Playing is told of the index of each release's operation as it starts. It may be nil.
	Playing func(index int)
	// Login stands in for a kubeconfig's credential plugin. It may be nil.
	Login target.Login
	// Pool gives the sandboxes, and is the caller's to close. With none the session has its own.
	Pool *pool.Pool
}

// Session plays one plan at a time, and keeps its sandbox and what it has read for the next.
type Session struct {
	env       Environment
	log       *debugLog
	pool      *pool.Pool
	companion *companion.Process
	helms     deploy.Helms
	siblings  siblings.Index
	// redactor is the current plan's.
	redactor *redact.Redactor
	opened   *openTarget
}

// NewSession starts nothing yet.
func NewSession(env Environment) *Session {
	if env.Progress == nil {
		env.Progress = func(string) {}
	}
	if env.Playing == nil {
		env.Playing = func(int) {}
	}
	s := &Session{env: env, log: &debugLog{out: env.Debug}, pool: cmp.Or(env.Pool, &pool.Pool{}), helms: deploy.Helms{}}
	s.companion = &companion.Process{Beside: s.pool.Program}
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

// cause says why a plan could not be played.
func (s *Session) cause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.pool.Explain(err)
}

// Close stops the session's companion and its own sandbox.
func (s *Session) Close() error {
	if s.env.Pool != nil {
		return s.companion.Close()
	}
	return errors.Join(s.companion.Close(), s.pool.Close())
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
