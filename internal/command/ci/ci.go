// Package ci checks the charts of a repository, with each of their values files on each target.
package ci

import (
	"cmp"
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
	"github.com/chartcheck/chartcheck/internal/plan/charttesting"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
)

// Command is "chartcheck ci".
type Command struct {
	Settings *request.Settings
	// Paths are folders to search, and files whose charts to check. None means ChartTesting's, or the working folder.
	Paths        []string
	ChartTesting charttesting.Config
	// Since keeps the charts changed since the merge base with this ref.
	Since   string
	Upgrade bool
	Shard   Shard
	Jobs    int

	Copies    *request.Copies
	NewRunner func(progress func(text string)) worker.Runner
	// Started is told of each check, and Progress of what it is doing.
	Started, Progress func(text string)
	// Protect is told of the charts' files and folders before any is checked. It may be nil.
	Protect func(inputs []string) error
}

// DefaultJobs leaves two cores to each job, which is a Helm and a kube-apiserver.
func DefaultJobs() int {
	return min(max(runtime.GOMAXPROCS(0)/2, 1), 4)
}

// Run returns the results in an order that depends only on the matrix. If it is interrupted, the rest are unchecked.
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
	return results, nil
}

func (c *Command) cells(ctx context.Context) ([]*cell, error) {
	if c.Upgrade && c.Since == "" && c.ChartTesting.Path == "" {
		return nil, errors.New("--upgrade needs --since REF, or a ct.yaml, which says what to upgrade from")
	}
	clusters, err := c.Settings.Clusters(plan.Target{Blank: true})
	if err != nil {
		return nil, err
	}
	if err := c.Settings.CheckOneToken(); err != nil {
		return nil, err
	}
	paths, err := c.paths()
	if err != nil {
		return nil, err
	}
	charts, err := c.findCharts(paths)
	for i := 0; err == nil && i < len(charts) && c.Protect != nil; i++ {
		dependencies, _ := charttree.LocalDependencies(charts[i].Dir) // The rehearsal reports a broken chart.
		configured := c.Settings.Config.Chart(charts[i].Dir)
		err = c.Protect(slices.Concat([]string{charts[i].Dir}, dependencies, configured.Values, configured.CRDs))
	}
	if err != nil {
		return nil, err
	}
	var from *request.Base
	if c.Since != "" || c.Upgrade {
		mergeBase, err := c.Copies.Base(ctx, paths[0], cmp.Or(c.Since, c.ChartTesting.Target()))
		if err != nil && c.Since == "" {
			return nil, fmt.Errorf("the target branch of %s stands for %w", c.ChartTesting.Path, err)
		} else if err != nil {
			return nil, err
		}
		if charts, err = c.affected(charts, mergeBase.Changed); err != nil {
			return nil, err
		}
		if c.Upgrade {
			from = mergeBase
		}
	}
	if err := c.checkPaths(ctx, charts, clusters); err != nil {
		return nil, err
	}
	siblings, err := c.siblings(ctx, paths)
	return c.matrix(ctx, charts, clusters, from, siblings), err
}

func (c *Command) execute(ctx context.Context, cells []*cell) {
	work := newQueue(cells)
	var started atomic.Int64
	var workers sync.WaitGroup
	for range min(c.Jobs, len(cells)) {
		workers.Go(func() {
			var checking atomic.Value
			runner := c.NewRunner(func(text string) { c.Progress(fmt.Sprintf("%s: %s", checking.Load(), text)) })
			defer func() { _ = runner.Close() }() // The verdicts stand however it ends.
			for next, at := work.next(nil); at != nil; next, at = work.next(at) {
				if ctx.Err() == nil {
					text := fmt.Sprintf("Checking %d of %d: %s", started.Add(1), len(cells), next.title)
					checking.Store(text)
					c.Started(text)
				}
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
		return plans[0].Unchecked(cmp.Or(context.Cause(ctx), err))
	}
	return worker.Compare(ctx, runner, plans)
}
