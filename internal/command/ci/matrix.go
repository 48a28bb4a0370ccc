package ci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// cell is one chart, with one values file, on one target, as an install or as an upgrade. It holds
// every Helm major, so that their findings can be compared in any shard.
type cell struct {
	title   string
	cluster plan.Cluster
	// job is put off because it may download dependencies. With an error, it names what was not checked.
	job func() (request.Job, error)
	// results stay empty if the cell is another shard's.
	results []finding.Result
}

// matrix lists the cells in the order of the report. The base is nil when there are no upgrades.
func (c *Command) matrix(
	ctx context.Context, charts []charttree.Chart, clusters []plan.Cluster, from *request.Base, siblings plan.Siblings,
) []*cell {
	var cells []*cell
	for _, chart := range charts {
		complete := sync.OnceValues(func() (string, error) {
			if ctx.Err() != nil {
				return "", context.Cause(ctx)
			}
			return c.Copies.Complete(ctx, chart.Dir, false)
		})
		var old *oldChart
		if from != nil {
			old = c.chartAt(ctx, from, chart)
		}
		for _, valueFiles := range variants(chart) {
			oldFiles, upgradable := old.valueFiles(valueFiles)
			title := strings.Join(append([]string{chart.Dir}, valueFiles...), " with ")
			for _, cluster := range clusters {
				install := func() (request.Job, error) {
					job := request.Job{Chart: c.Settings.Chart(chart.Dir, valueFiles...), Cluster: cluster}
					job.Siblings, job.Siblings.Own = siblings, chart.Dir
					if job.IsUpgradedToo = upgradable; from != nil && !upgradable {
						job.NotChecked = "no upgrade was rehearsed: " + from.Name() +
							" has no chart in this folder, or not this values file"
					}
					dir, err := complete()
					if err == nil && dir != chart.Dir {
						job.Chart.Source.Ref, job.Chart.Shown = dir, chart.Dir
					}
					return job, err
				}
				cells = append(cells, &cell{title: title, cluster: cluster, job: install})
				upgrade := func() (request.Job, error) {
					job, err := install()
					oldErr := old.precede(ctx, &job, c.Settings, oldFiles)
					return job, cmp.Or(err, oldErr)
				}
				if upgradable {
					cells = append(cells, &cell{title: title + ", the upgrade", cluster: cluster, job: upgrade})
				}
			}
		}
	}
	return cells
}

// variants has one entry for each ci values file, or an empty one for a chart that has none.
func variants(chart charttree.Chart) [][]string {
	if len(chart.ValueFiles) == 0 {
		return [][]string{nil}
	}
	return slices.Collect(slices.Chunk(chart.ValueFiles, 1))
}

// byCluster groups the cells that can share a sandbox.
func byCluster(cells []*cell) [][]*cell {
	return lists.GroupBy(cells, func(c *cell) string { return fmt.Sprintf("%#v", c.cluster) })
}

// Shard is part Index of Count, from 1. The zero value is the whole.
type Shard struct {
	Index, Count int
}

// of cuts the cells into runs of nearly equal length, so that each shard boots few sandboxes.
func (s Shard) of(cells []*cell) []*cell {
	if s.Count == 0 {
		return cells
	}
	cells = slices.Concat(byCluster(cells)...)
	boundary := func(index int) int { return (len(cells)*index + s.Count - 1) / s.Count }
	return cells[boundary(s.Index-1):boundary(s.Index)]
}
