package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"
)

const (
	sampleInterval = 20 * time.Millisecond
	// idleShare is the part of one core that an idle tree may still use.
	idleShare = 0.1
)

// memory is summed over processes, in bytes. PSS counts a shared page once; RSS counts it in each process.
type memory struct{ pss, rss uint64 }

func (m memory) max(other memory) memory {
	return memory{pss: max(m.pss, other.pss), rss: max(m.rss, other.rss)}
}

// tree is the processes started through it, and all their descendants.
type tree struct {
	mutex sync.Mutex
	roots []int
}

func (t *tree) start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.roots = append(t.roots, cmd.Process.Pid)
	return nil
}

func (t *tree) pids() []int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.roots)
}

// peakDuring samples the tree's memory until work returns.
func (t *tree) peakDuring(work func() error) (memory, error) {
	done := make(chan error)
	go func() { done <- work() }()
	ticks := time.Tick(sampleInterval)
	var peak memory
	for {
		select {
		case err := <-done:
			return peak, err
		case <-ticks:
			peak = peak.max(memoryOf(t.pids()))
		}
	}
}

// awaitIdle returns after a whole window in which the tree has hardly run.
func (t *tree) awaitIdle(ctx context.Context, window time.Duration) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		before := cpuSecondsOf(t.pids())
		if err := sleep(ctx, window); err != nil {
			return err
		}
		// The sum falls when a process ends, which is not rest either.
		if used := cpuSecondsOf(t.pids()) - before; used >= 0 && used <= idleShare*window.Seconds() {
			return nil
		}
	}
	return fmt.Errorf("still busy after %s", patience)
}
