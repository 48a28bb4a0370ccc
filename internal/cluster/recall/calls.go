package recall

import (
	"bytes"
	"context"

	"github.com/chartcheck/chartcheck/sandbox"
)

// call is the server's to a webhook.
type call struct {
	webhook        sandbox.Webhook
	review, answer []byte
	hasFailed      bool
}

// Hear must be told of each review that the server puts to a webhook, and of the object that it is about.
func (m *Memory) Hear(key sandbox.Key, webhook sandbox.Webhook, review, answer []byte, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	window := m.windows[key]
	// The server counts a Namespace as being inside itself.
	if key.Namespace = ""; window == nil {
		window = m.windows[key]
	}
	if window != nil {
		window.heard = append(window.heard, call{webhook, review, answer, err != nil})
	}
}

func (w *Window) takeHeard() (calls []call) {
	w.memory.mutex.Lock()
	defer w.memory.mutex.Unlock()
	calls, w.heard = w.heard, nil
	return calls
}

// webhooksAgree makes the calls again, since a webhook may go by anything.
func (w *Window) webhooksAgree(ctx context.Context, calls []call) bool {
	for i, then := range calls {
		if now, err := w.memory.review(ctx, then.webhook, then.review); err != nil || !bytes.Equal(now, then.answer) {
			w.unsay(i + 1)
			return false
		}
	}
	return true
}
