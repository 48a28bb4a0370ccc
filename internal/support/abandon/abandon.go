// Package abandon gives a context's end its effect on work that heeds none.
package abandon

import "context"

// OnEnd returns the work's result, or the context's cause if that ends first. The work is then left running.
func OnEnd[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
