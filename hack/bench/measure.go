package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

// memoryRounds come before the timed rounds and warm the file cache. Sampling costs CPU, so they are not timed.
const memoryRounds = 3

// contender is one row of a table.
type contender struct {
	name, note string
	// missing says why it cannot be measured.
	missing string
	// prepare, if set, runs untimed before each run.
	prepare func(context.Context) error
	run     func(context.Context, *tree) error
	// resident holds processes that outlive a run. Without it, each run gets a new tree.
	resident *tree
	// noMemory is for a run that shares pages with processes outside its tree, which would flatter its PSS.
	noMemory bool

	times []time.Duration
	peak  memory
}

// median is zero for a contender that was not measured.
func (c *contender) median() time.Duration {
	if len(c.times) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(c.times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratioTo is zero unless both were measured.
func (c *contender) ratioTo(baseline *contender) float64 {
	if baseline.median() == 0 {
		return 0
	}
	return float64(c.median()) / float64(baseline.median())
}

// compare interleaves the contenders, so that a change in the machine's load falls on all alike,
// and prints their table.
func (b *bench) compare(ctx context.Context, title string, baseline *contender, others ...*contender) error {
	contenders := append([]*contender{baseline}, others...)
	untimed := min(b.runs, memoryRounds)
	for round := range untimed + b.runs {
		fmt.Fprintf(os.Stderr, "%s: round %d of %d\n", title, round+1, untimed+b.runs)
		for _, c := range contenders {
			if c.missing != "" {
				continue
			}
			if err := c.measure(ctx, round >= untimed); err != nil {
				return fmt.Errorf("%s: %s: %w", title, c.name, err)
			}
		}
	}
	return b.page.printComparison(title, contenders)
}

func (c *contender) measure(ctx context.Context, timed bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if c.prepare != nil {
		if err := c.prepare(ctx); err != nil {
			return err
		}
	}
	processes := cmp.Or(c.resident, new(tree))
	run := func() error { return c.run(ctx, processes) }

	switch {
	case timed:
		start := time.Now()
		err := run()
		c.times = append(c.times, time.Since(start))
		return err
	case c.noMemory:
		return run()
	default:
		peak, err := processes.peakDuring(run)
		c.peak = c.peak.max(peak)
		if c.resident != nil {
			// A check can end before the first sample.
			c.peak = c.peak.max(memoryOf(c.resident.pids()))
		}
		return err
	}
}
