// Package ci checks the charts of a repository, with each of their values files on each target.
package ci

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
)

// Command is "chartcheck ci".
type Command struct {
	Settings *request.Settings
	// Paths are folders to search, and files whose charts to check. None means the working folder.
	Paths []string
	// Since keeps the charts changed since the merge base with this ref.
	Since   string
	Upgrade bool
	Shard   Shard
	Jobs    int

	Copies    *request.Copies
	NewRunner func() worker.Runner
	Progress  func(text string)
	// Protect is told of the charts' files and folders before any is checked. It may be nil.
	Protect func(inputs []string) error
}

// DefaultJobs leaves two cores to each job, which is a Helm and a kube-apiserver.
func DefaultJobs() int {
	return min(max(runtime.GOMAXPROCS(0)/2, 1), 4)
}

// Run returns the results in an order that depends only on the matrix.
func (c *Command) Run(ctx context.Context) ([]finding.Result, error) {
	cells, err := c.cells(ctx)
	if err != nil {
		return nil, err
	}
	c.execute(ctx, c.Shard.of(cells))
	var results []finding.Result
	for _, done := range cells {
		results = append(results, done.results...)
	}
	return results, context.Cause(ctx)
}

func (c *Command) cells(ctx context.Context) ([]*cell, error) {
	if c.Upgrade && c.Since == "" {
		return nil, errors.New("--upgrade needs --since REF, which says what to upgrade from")
	}
	clusters, err := c.Settings.Clusters(plan.Target{Blank: true})
	if err != nil {
		return nil, err
	}
	if err := c.Settings.CheckOneToken(); err != nil {
		return nil, err
	}
	paths := c.Paths
	if len(paths) == 0 {
		paths = []string{"."}
	}
	charts, err := findCharts(paths, c.Settings)
	for i := 0; err == nil && i < len(charts) && c.Protect != nil; i++ {
		dependencies, _ := charttree.LocalDependencies(charts[i].Dir) // The rehearsal reports a broken chart.
		configured := c.Settings.Config.Chart(charts[i].Dir)
		err = c.Protect(slices.Concat([]string{charts[i].Dir}, dependencies, configured.Values, configured.CRDs))
	}
	if err != nil {
		return nil, err
	}
	var from *request.Base
	if c.Since != "" {
		mergeBase, err := c.Copies.Base(ctx, paths[0], c.Since)
		if err != nil {
			return nil, err
		}
		if charts, err = affected(charts, mergeBase.Changed, c.Settings); err != nil {
			return nil, err
		}
		if c.Upgrade {
			from = mergeBase
		}
	}
	return c.matrix(ctx, charts, clusters, from), nil
}

func (c *Command) execute(ctx context.Context, cells []*cell) {
	work := newQueue(cells)
	var started atomic.Int64
	var workers sync.WaitGroup
	for range min(c.Jobs, len(cells)) {
		workers.Go(func() {
			runner := c.NewRunner()
			defer func() { _ = runner.Close() }() // The verdicts stand however it ends.
			for next, at := work.next(nil); at != nil && ctx.Err() == nil; next, at = work.next(at) {
				c.Progress(fmt.Sprintf("Checking %d of %d: %s", started.Add(1), len(cells), next.chart))
				next.results = c.check(ctx, runner, next)
			}
		})
	}
	workers.Wait()
}

func (c *Command) check(ctx context.Context, runner worker.Runner, next *cell) []finding.Result {
	job, err := next.job()
	plans := c.Settings.Plans(job)
	if err != nil {
		return plans[0].Unchecked(err)
	}
	return worker.Compare(ctx, runner, plans)
}
