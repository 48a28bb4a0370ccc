package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/command/worker/launch"
	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/gitops"
	"github.com/chartcheck/chartcheck/internal/rehearsal/rerender"
)

// patience is how long a worker has to answer a cancellation or to exit. It gives up by itself sooner.
const patience = 2 * limits.Grace

// Client is a Runner in a child process. It starts the child when needed, and again after it has
// ended. The child lives only as long as its input is open, so it ends however this process does.
type Client struct {
	// Launch starts a program that calls Serve on its standard input and output.
	Launch func() (*launch.Process, error)
	// Stderr gets the child's. It may be nil.
	Stderr io.Writer
	Budget limits.Budget
	// Progress may be nil.
	Progress func(text string)
	Login    target.Login
	// Debug passes on Go's account of a crash.
	Debug bool

	child *child
	// playing is the child's last word on that.
	playing int
}

type child struct {
	*launch.Process
	orders *gob.Encoder
	stderr *crashFilter
	// replies is closed when the process has exited.
	replies chan reply
}

// Run gives unchecked results when the child dies or hits a limit. Where that is the work of one
// release of a list, it plays the plan again for the others.
func (c *Client) Run(ctx context.Context, p plan.Plan) []finding.Result {
	const mostLeftOut = 3
	for leftOut := 0; ; leftOut++ {
		answer, err := c.ask(ctx, order{Plan: &p, Budget: c.Budget})
		if err == nil {
			return answer.Results
		} else if c.playing == 0 || p.Ops[c.playing-1].Entry == nil || leftOut == mostLeftOut || ctx.Err() != nil {
			return p.Unchecked(err)
		}
		p.Ops = slices.Clone(p.Ops)
		p.Ops[c.playing-1].Unplayable = err.Error()
	}
}

// Read also gives an error when the child dies or hits a limit.
func (c *Client) Read(ctx context.Context, request gitops.Request) (gitops.Reading, error) {
	answer, err := c.ask(ctx, order{Read: &request, Budget: c.Budget})
	if err != nil {
		return gitops.Reading{}, fmt.Errorf("reading %s: %w", request.Path, err)
	} else if answer.Unread != "" {
		return gitops.Reading{}, errors.New(answer.Unread)
	}
	return answer.Reading, nil
}

// Rerender gives an error when the child dies or hits a limit.
func (c *Client) Rerender(ctx context.Context, request rerender.Request) (rerender.Outcome, error) {
	answer, err := c.ask(ctx, order{Rerender: &request, Budget: c.Budget})
	if err != nil {
		return rerender.Outcome{}, err
	}
	return *cmp.Or(answer.Rerendered, &rerender.Outcome{}), nil
}

func (c *Client) ask(ctx context.Context, work order) (_ *reply, err error) {
	if c.playing = 0; c.child != nil && c.child.hasExited() {
		c.child = nil
	}
	if c.child == nil {
		if c.child, err = c.start(); err != nil {
			return nil, fmt.Errorf("starting a process for the rehearsal: %w", err)
		}
	}
	sent := c.child.send(work)

	var overdue, deaf <-chan time.Time
	startClock := func() {
		if c.Budget.Time > 0 {
			// The child keeps the time limit itself, unless it is stopped or starved.
			overdue = time.After(c.Budget.Time + 5*patience)
		}
	}
	startClock()
	cancelled := ctx.Done()
	var requestSent <-chan struct{}
	for {
		select {
		case r, alive := <-c.child.replies:
			switch {
			case !alive:
				cause := c.child.earlyEnd()
				c.child = nil
				return nil, cause
			case r.Stopped != "":
				c.kill()
				return nil, errors.New(r.Stopped)
			case r.Done:
				<-sent // A late cancellation must not overtake the next request.
				return &r, nil
			case r.Playing > 0:
				c.playing = r.Playing
				startClock()
			case r.Login != nil:
				go c.child.answer(ctx, *r.Login, c.Login)
			case c.Progress != nil:
				c.Progress(r.Progress)
			}
		case <-cancelled:
			cancelled, requestSent, deaf = nil, sent, time.After(patience)
		case <-requestSent:
			requestSent, sent = nil, c.child.send(order{})
		case <-deaf:
			c.kill()
			return nil, context.Cause(ctx)
		case <-overdue:
			c.kill()
			return nil, fmt.Errorf("the rehearsal's process gave no answer within the time limit of %s (--max-time)",
				c.Budget.Time)
		}
	}
}

// Close ends the child and waits for it.
func (c *Client) Close() error {
	if c.child == nil {
		return nil
	}
	_ = c.child.Input.Close() // It is closed already if the child has exited.
	process := c.child.Command.Process
	killer := time.AfterFunc(patience, func() { _ = process.Kill() })
	defer killer.Stop()
	c.awaitExit()
	return nil
}

func (c *Client) kill() {
	_ = c.child.Command.Process.Kill() // It may have exited by itself.
	c.awaitExit()
}

func (c *Client) awaitExit() {
	for range c.child.replies {
	}
	c.child = nil
}

func (c *Client) start() (*child, error) {
	process, err := c.Launch()
	if err != nil {
		return nil, err
	}
	started := &child{
		Process: process, orders: gob.NewEncoder(process.Input), replies: make(chan reply),
		stderr: &crashFilter{out: c.Stderr, debug: c.Debug},
	}
	go started.listen()
	return started, nil
}

func (c *child) listen() {
	defer close(c.replies)
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(c.stderr, c.Errors) })
	for decoder := gob.NewDecoder(c.Output); ; {
		var r reply
		if err := decoder.Decode(&r); err != nil {
			break
		}
		c.replies <- r
	}
	c.Wait()
	copying.Wait()
	c.stderr.flush()
}

func (c *child) answer(ctx context.Context, asked login, run target.Login) {
	var err error
	if asked.Credential, err = run(ctx, asked.Connection, asked.Rejected); err != nil {
		asked.Error = err.Error()
	}
	<-c.send(order{Login: &asked})
}

func (c *child) earlyEnd() error {
	switch {
	case c.stderr.outOfMemory:
		return errors.New("the rehearsal ran out of memory or stack; look for a template or a value that " +
			"grows without end or holds itself, or for a low ulimit -v")
	case c.stderr.crashed:
		return errors.New("the rehearsal crashed, which is a fault of chartcheck; --debug shows where")
	}
	return fmt.Errorf("the rehearsal's process ended early (%s); it may have run out of memory", c.Command.ProcessState)
}

// send does not block on a child that has stopped reading. A failure shows as the end of the replies.
func (c *child) send(o order) <-chan struct{} {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_ = c.orders.Encode(o)
	}()
	return sent
}

// hasExited also drops progress that came after the last result.
func (c *child) hasExited() bool {
	for {
		select {
		case _, alive := <-c.replies:
			if !alive {
				return true
			}
		default:
			return false
		}
	}
}
