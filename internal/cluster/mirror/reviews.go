package mirror

import (
	"cmp"
	"slices"
	"sync"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Reviews pairs the calls of webhooks with the requests that caused them. It is safe for concurrent use.
type Reviews struct {
	mutex sync.Mutex
	tapes []*Tape
}

// Tape collects the calls for one request.
type Tape struct {
	reviews *Reviews
	key     sandbox.Key
	calls   []evidence.WebhookCall
}

// Record starts a tape for a request that is about to be made.
func (r *Reviews) Record(ref Ref) *Tape {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tape := &Tape{reviews: r, key: ref.Key()}
	r.tapes = append(r.tapes, tape)
	return tape
}

// Stop returns the calls: the mutating ones in their order, and then the others, which run side by side, by name.
func (t *Tape) Stop() []evidence.WebhookCall {
	if t == nil {
		return nil
	}
	t.reviews.mutex.Lock()
	defer t.reviews.mutex.Unlock()
	t.reviews.tapes = slices.DeleteFunc(t.reviews.tapes, func(other *Tape) bool { return other == t })
	first := slices.IndexFunc(t.calls, func(call evidence.WebhookCall) bool { return !call.Mutating })
	if first >= 0 {
		slices.SortStableFunc(t.calls[first:], func(a, b evidence.WebhookCall) int {
			return cmp.Or(cmp.Compare(a.Configuration, b.Configuration), cmp.Compare(a.Name, b.Name))
		})
	}
	return t.calls
}

// Unsay takes back the last calls.
func (t *Tape) Unsay(calls int) {
	t.reviews.mutex.Lock()
	defer t.reviews.mutex.Unlock()
	t.calls = t.calls[:max(0, len(t.calls)-calls)]
}

// hears allows for a name that the server makes up, and for a Namespace, which it counts as being inside itself.
func (t *Tape) hears(key sandbox.Key) bool {
	return t.key.Resource == key.Resource && cmp.Or(t.key.Namespace, key.Namespace) == key.Namespace &&
		cmp.Or(t.key.Name, key.Name) == key.Name
}

// Expects reports whether a tape is running for an object.
func (r *Reviews) Expects(key sandbox.Key) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.ContainsFunc(r.tapes, func(tape *Tape) bool { return tape.hears(key) })
}

// Add puts a call on the tapes that are running for its object.
func (r *Reviews) Add(key sandbox.Key, call evidence.WebhookCall) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, tape := range r.tapes {
		if tape.hears(key) {
			tape.calls = append(tape.calls, call)
		}
	}
}
