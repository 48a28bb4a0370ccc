// Package dryrun checks one chart, once or on every save.
package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/chartcheck/chartcheck/internal/command/dryrun/watch"
	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

// Command is "chartcheck dryrun".
type Command struct {
	Settings *request.Settings
	Chart    string
	From     request.From
	Copies   *request.Copies
	Runner   worker.Runner
	Printer  *output.Printer
}

// Once checks the chart. Its error is as for output.Printer.Finish.
func (c *Command) Once(ctx context.Context) error {
	plans, err := c.plans(ctx)
	if err := c.Printer.Protect(request.LocalInputs(plans[0])); err != nil {
		return err
	}
	var results []finding.Result
	if err != nil {
		results = plans[0].Unchecked(err)
	} else {
		results = worker.Compare(ctx, c.Runner, plans)
	}
	if ctx.Err() != nil && results[0].Explored == nil {
		return context.Cause(ctx)
	}
	return c.Printer.Finish(results)
}

// Watch checks the chart after each change, until ctx ends.
func (c *Command) Watch(ctx context.Context) error {
	plans, err := c.plans(ctx)
	if err := cmp.Or(err, c.Printer.Protect(request.LocalInputs(plans[0]))); err != nil {
		return err
	}
	if !slices.ContainsFunc(request.LocalInputs(plans[0]), exists) {
		return fmt.Errorf("--watch has nothing to watch: %s is not a file or folder here", c.Chart)
	}
	loop := watch.Loop{
		Inputs:   func() []string { return request.LocalInputs(plans[0]) },
		Outputs:  append(c.Printer.Paths(), c.Settings.Extras.FixDir),
		IsOutput: c.Printer.IsStream,
		Check: func(ctx context.Context) error {
			results := worker.Compare(ctx, c.Runner, plans)
			if ctx.Err() != nil {
				return nil
			}
			return c.Printer.Update(results)
		},
	}
	return loop.Run(ctx)
}

// plans come with an error too, to say what could not be checked.
func (c *Command) plans(ctx context.Context) ([]plan.Plan, error) {
	job := request.Job{Chart: c.Settings.Chart(c.Chart)}
	clusters, err := c.Settings.Clusters(c.Settings.Cluster.Target)
	if err == nil {
		job, err = c.From.Job(ctx, job.Chart, clusters[0], c.Copies)
	}
	return c.Settings.Plans(job), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
