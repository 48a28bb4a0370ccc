package target

import (
	"context"
	"errors"
	"sync"
)

// memo asks for each key once, however many callers want it at a time. It keeps answers and
// ErrUnreadable, and forgets other errors, which may pass.
type memo[K comparable, V any] struct {
	entries sync.Map // from K to *memoEntry[V]
}

type memoEntry[V any] struct {
	done  chan struct{}
	value V
	err   error
	// abandoned is set when the caller who asked gave up, which says nothing of the target.
	abandoned bool
}

func (m *memo[K, V]) get(ctx context.Context, key K, fetch func() (V, error)) (V, error) {
	for {
		stored, claimed := m.entries.LoadOrStore(key, &memoEntry[V]{done: make(chan struct{})})
		entry := stored.(*memoEntry[V])
		if !claimed {
			entry.value, entry.err = fetch()
			if entry.err != nil && !errors.Is(entry.err, ErrUnreadable) {
				entry.abandoned = ctx.Err() != nil
				m.entries.Delete(key)
			}
			close(entry.done)
			return entry.value, entry.err
		}
		select {
		case <-entry.done:
			if !entry.abandoned {
				return entry.value, entry.err
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}
