package render

import (
	"cmp"
	"context"
	"slices"
)

// overlap is how many creations of one kind go at once.
const overlap = 6

// queue sends a run's steps, and shows them to the observer in order.
type queue struct {
	ctx      context.Context
	observer Observer
	statuses *statuses
	run      *Run
	pending  []*write
	// aborted is the first error that is not Helm's: the observer's, or the context's.
	aborted error
}

// write is a step that is under way.
type write struct {
	step *Step
	send func() error
	done chan struct{}
}

// abort keeps the error for Deploy, since Helm turns some errors into text and ignores others.
func (q *queue) abort(err error) error {
	q.aborted = cmp.Or(q.aborted, err, context.Cause(q.ctx))
	return q.aborted
}

// start lets steps of one kind overlap, as Helm does when it creates.
func (q *queue) start(step *Step, send func() error) {
	if slices.ContainsFunc(q.pending, func(w *write) bool {
		return w.step.Alone || w.step.Resource != step.Resource || w.step.identity() == step.identity()
	}) {
		_ = q.flush()
	}
	if len(q.pending) == overlap {
		q.finishOldest()
	}
	if q.abort(nil) != nil || q.abort(q.observer.Before(q.ctx, step)) != nil || step.Alone && q.flush() != nil {
		return
	}
	w := &write{step: step, done: make(chan struct{}), send: func() error {
		if err := send(); err != nil {
			return q.statuses.restore(err, step.Object)
		}
		return nil
	}}
	q.run.Steps, q.pending = append(q.run.Steps, step), append(q.pending, w)
	go func() {
		defer close(w.done)
		if !step.Skipped {
			step.Err = w.send()
		}
	}()
}

func (q *queue) flush() error {
	for len(q.pending) > 0 {
		q.finishOldest()
	}
	return q.abort(nil)
}

func (q *queue) finishOldest() {
	w := q.pending[0]
	q.pending = q.pending[1:]
	<-w.done
	for q.abort(nil) == nil {
		again, err := q.observer.After(q.ctx, w.step)
		if q.abort(err) != nil || !again {
			return
		}
		w.step.Err = w.send()
	}
}

// refuse adds a step that failed before it came to a write.
func (q *queue) refuse(step *Step) {
	q.announce(step)
	q.run.Steps = append(q.run.Steps, step)
}

func (q *queue) announce(refused *Step) {
	if observer, listens := q.observer.(RefusalObserver); q.flush() == nil && listens {
		_ = q.abort(observer.Refused(q.ctx, refused))
	}
}
