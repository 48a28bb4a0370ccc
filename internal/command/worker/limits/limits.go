// Package limits bounds the time and memory of a rehearsal. A template cannot be stopped from
// outside, so the only remedy for one that runs away is to end its process.
package limits

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// Grace is how long cancelled work has to return before it counts as running away.
	Grace = time.Second

	sampleInterval = 20 * time.Millisecond
)

// Budget is what one rehearsal may use. Zero means no limit.
type Budget struct {
	Time time.Duration
	// Memory bounds the whole process, in bytes. kube-apiserver is another process.
	Memory int64
}

// Guard runs work within the budget. After an error the work may still be running, and the
// process must exit. The time starts anew with each signal of restart, which may be nil.
func Guard[T any](
	ctx context.Context, budget Budget, restart <-chan struct{}, work func(context.Context) T,
) (T, error) {
	if budget.Memory > 0 {
		// The collector works harder near the limit, so that garbage does not count against the chart.
		previous := debug.SetMemoryLimit(-1)
		debug.SetMemoryLimit(min(previous, budget.Memory/4*3))
		defer debug.SetMemoryLimit(previous)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan T, 1)
	go func() { done <- work(ctx) }()

	var nothing T
	var abandoned <-chan time.Time
	cancelled := ctx.Done()
	started := time.Now()
	samples := time.NewTicker(sampleInterval)
	defer samples.Stop()
	for {
		select {
		case result := <-done:
			return result, nil
		case <-cancelled:
			cancelled, abandoned = nil, time.After(Grace)
		case <-abandoned:
			return nothing, errors.New("the rehearsal did not stop when it was cancelled")
		case <-restart:
			started = time.Now()
		case <-samples.C:
			if err := budget.check(time.Since(started)); err != nil {
				return nothing, err
			}
		}
	}
}

func (b Budget) check(elapsed time.Duration) error {
	if b.Time > 0 && elapsed > b.Time {
		return fmt.Errorf("the rehearsal ran past the time limit of %s; "+
			"look for a template that loops, or raise --max-time", b.Time)
	}
	if b.Memory > 0 && memoryInUse() > uint64(b.Memory) {
		return fmt.Errorf("the rehearsal went past the memory limit of %s; "+
			"look for a template or a value that grows without end, or raise --max-memory",
			resource.NewQuantity(b.Memory, resource.BinarySI))
	}
	return nil
}

// memoryInUse leaves out free pages, which the runtime hands back in its own time.
func memoryInUse() uint64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64()
}
