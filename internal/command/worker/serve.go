package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Parent is what a worker's rehearsals may ask of the process that started it.
type Parent struct {
	out     *gob.Encoder
	answers chan login
	playing chan struct{}
	// asking lets one login be under way at a time.
	asking sync.Mutex
	serial int
}

// Progress tells what the rehearsal is doing. A parent that has gone is noticed on the input.
func (p *Parent) Progress(text string) {
	_ = p.out.Encode(reply{Progress: text})
}

// Playing tells which operation starts, so that a limit or a crash can be laid at its door.
func (p *Parent) Playing(index int) {
	select {
	case p.playing <- struct{}{}:
	default:
	}
	_ = p.out.Encode(reply{Playing: index + 1})
}

// Login is a target.Login.
func (p *Parent) Login(ctx context.Context, connection plan.Connection, rejected string) (target.Credential, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	p.serial++
	err := p.out.Encode(reply{Login: &login{Serial: p.serial, Connection: connection, Rejected: rejected}})
	for err == nil {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case answer := <-p.answers:
			if answer.Serial == p.serial && answer.Error != "" {
				err = errors.New(answer.Error)
			} else if answer.Serial == p.serial {
				return answer.Credential, nil
			}
		}
	}
	return target.Credential{}, err
}

type job struct {
	order
	ctx context.Context
}

// Serve answers a Client until its input closes, ctx ends or a limit is hit. The process must then exit.
func Serve(ctx context.Context, in io.Reader, out io.Writer, newRunner func(*Parent) Reader) error {
	parent := &Parent{out: gob.NewEncoder(out), answers: make(chan login), playing: make(chan struct{}, 1)}
	runner := &guarded{runner: newRunner(parent), restart: parent.playing}
	ctx, end := context.WithCancel(ctx)
	defer end()
	jobs := make(chan job, 1)
	go func() {
		defer end()
		readOrders(ctx, in, jobs, parent.answers)
	}()
	for !runner.isSpent {
		select {
		case <-ctx.Done():
			return runner.Close()
		case next := <-jobs:
			answer := runner.answer(next.ctx, next.order)
			if ctx.Err() != nil {
				// A terminal interrupts the parent too, which still wants what there is.
				_ = parent.out.Encode(answer)
				return runner.Close()
			}
			if err := parent.out.Encode(answer); err != nil {
				_ = runner.Close()
				return fmt.Errorf("sending a result: %w", err)
			}
		}
	}
	return nil
}

func readOrders(ctx context.Context, in io.Reader, jobs chan<- job, answers chan<- login) {
	decoder := gob.NewDecoder(in)
	cancelPrevious := func() {}
	for {
		var next order
		err := decoder.Decode(&next)
		if err != nil {
			return
		}
		if next.Login != nil {
			// The rehearsal that asked may have ended.
			go func() {
				select {
				case answers <- *next.Login:
				case <-ctx.Done():
				}
			}()
			continue
		}
		cancelPrevious()
		if next.Plan != nil || next.Rerender != nil || next.Read != nil {
			jobCtx, cancel := context.WithCancel(ctx)
			cancelPrevious = cancel
			jobs <- job{order: next, ctx: jobCtx}
		}
	}
}
