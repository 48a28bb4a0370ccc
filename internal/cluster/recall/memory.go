// Package recall answers a request as the sandbox's server has answered it before.
//
// An answer is given again only to the same bytes, for an object that etcd holds as it did then, in
// the same surroundings, and if each webhook that was called answers as it did then. What the request
// left in etcd is put back, so the sandbox ends up as if the server had been asked.
package recall

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/chartcheck/chartcheck/sandbox"
)

// capacity bounds the bytes that are kept. The answers that have gone unused for longest make way.
const capacity = 32 << 20

// Memory is a transport to one sandbox. It is safe for concurrent use.
type Memory struct {
	sandbox *sandbox.Sandbox
	server  http.RoundTripper
	review  sandbox.Reviewer

	mutex   sync.Mutex
	windows map[sandbox.Key]*Window
	answers *lru.Cache
	size    int
	// recalled counts the writes that the server was spared.
	recalled int
}

// New takes the transport to the server, and whoever answers for its webhooks.
func New(s *sandbox.Sandbox, server http.RoundTripper, review sandbox.Reviewer) *Memory {
	m := &Memory{sandbox: s, server: server, review: review, windows: map[sandbox.Key]*Window{}}
	m.answers = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) { m.size -= evicted.(*answer).size() })
	return m
}

// Window is the time in which the requests for one object may be recalled. They must come one by one.
type Window struct {
	memory       *Memory
	key          sandbox.Key
	surroundings [sha256.Size]byte
	// unsay takes back the last calls of webhooks, whose request is to be made after all.
	unsay func(calls int)
	// heard are the calls for the request that the server is working on.
	heard []call
}

// Open is for an object whose verdict depends on no other but those of sandbox.Surroundings, which
// must be in force.
func (m *Memory) Open(ctx context.Context, key sandbox.Key, unsay func(calls int)) (*Window, error) {
	surroundings, err := m.sandbox.Surroundings(ctx, key)
	if err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.windows[key] = &Window{memory: m, key: key, surroundings: surroundings, unsay: unsay}
	return m.windows[key], nil
}

// isUnchanged is false where the request may have met other surroundings, as when a missing namespace is supplied.
func (w *Window) isUnchanged(ctx context.Context) bool {
	now, err := w.memory.sandbox.Surroundings(ctx, w.key)
	return err == nil && now == w.surroundings
}

// Close does nothing for nil.
func (w *Window) Close() {
	if w != nil {
		w.memory.mutex.Lock()
		defer w.memory.mutex.Unlock()
		delete(w.memory.windows, w.key)
	}
}

// CloseAll ends the windows of an operation that was cut short.
func (m *Memory) CloseAll() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	clear(m.windows)
}

// Recalled counts the writes and deletions that have been answered from memory.
func (m *Memory) Recalled() int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.recalled
}

func (m *Memory) isOpenFor(resource schema.GroupResource) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for key := range m.windows {
		if key.Resource == resource {
			return true
		}
	}
	return false
}

func (m *Memory) window(key sandbox.Key) *Window {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.windows[key]
}

// question is a digest of all that an answer depends on, but for the webhooks' own.
type question [sha256.Size]byte

func (m *Memory) find(asked question) *answer {
	found, _ := m.answers.Get(asked)
	kept, _ := found.(*answer)
	return kept
}

func (m *Memory) keep(asked question, given *answer) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.answers.Remove(asked)
	m.answers.Add(asked, given)
	for m.size += given.size(); m.size > capacity; {
		m.answers.RemoveOldest()
	}
}
