package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// order is a line of a worker's input. Any order cancels the rehearsal before it.
type order struct {
	Plan   *plan.Plan
	Budget limits.Budget
}

// reply is a line of its output. Each plan gets any number of progress lines, and then its results.
type reply struct {
	Progress string           `json:",omitempty"`
	Results  []finding.Result `json:",omitempty"`
	// Identities are those of all the findings in order, which their JSON leaves out.
	Identities []string `json:",omitempty"`
	// Last says that the worker is about to exit.
	Last bool `json:",omitempty"`
}

func replyWith(results []finding.Result, last bool) reply {
	r := reply{Results: results, Last: last}
	for _, result := range results {
		for _, f := range result.Findings {
			r.Identities = append(r.Identities, f.Identity)
		}
	}
	return r
}

func (r reply) results() []finding.Result {
	left := r.Identities
	for _, result := range r.Results {
		for i := range result.Findings {
			result.Findings[i].Identity, left = left[0], left[1:]
		}
	}
	return r.Results
}

type job struct {
	order
	ctx context.Context
}

// Serve answers a Client until its input closes, ctx ends or a limit is hit. The process must then exit.
func Serve(ctx context.Context, in io.Reader, out io.Writer, newRunner func(progress func(string)) Runner) error {
	var sending sync.Mutex
	encoder := json.NewEncoder(out)
	send := func(r reply) error {
		sending.Lock()
		defer sending.Unlock()
		return encoder.Encode(r)
	}
	// A client that has gone is noticed on the input.
	runner := &Guarded{Runner: newRunner(func(text string) { _ = send(reply{Progress: text}) })}

	ctx, end := context.WithCancel(ctx)
	defer end()
	jobs := make(chan job, 1)
	go func() {
		defer end()
		readOrders(ctx, in, jobs)
	}()
	for runner.spent == nil {
		select {
		case <-ctx.Done():
			return runner.Close()
		case next := <-jobs:
			runner.Budget = next.Budget
			results := runner.Run(next.ctx, *next.Plan)
			if ctx.Err() != nil {
				return runner.Close()
			}
			if err := send(replyWith(results, runner.spent != nil)); err != nil {
				_ = runner.Close()
				return fmt.Errorf("sending a result: %w", err)
			}
		}
	}
	return nil
}

func readOrders(ctx context.Context, in io.Reader, jobs chan<- job) {
	decoder := json.NewDecoder(in)
	cancelPrevious := func() {}
	for {
		var next order
		err := decoder.Decode(&next)
		if err != nil {
			return
		}
		cancelPrevious()
		if next.Plan != nil {
			jobCtx, cancel := context.WithCancel(ctx)
			cancelPrevious = cancel
			jobs <- job{order: next, ctx: jobCtx}
		}
	}
}
