package dryrun

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/chartcheck/chartcheck/internal/command/dryrun/watch"
	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

// Command is "chartcheck dryrun".
type Command struct {
	Settings *Settings
	Chart    string
	From     From
	Copies   *Copies
	Runner   worker.Runner
	Printer  *output.Printer
}

// Once checks the chart. Its error is as for output.Printer.Finish.
func (c *Command) Once(ctx context.Context) error {
	request, err := c.request(ctx)
	var results []finding.Result
	if err != nil {
		results = append(results, worker.Unchecked(request, err))
	} else {
		results = c.Settings.Check(ctx, c.Runner, request)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.Printer.Finish(results)
}

// Watch checks the chart after each change, until ctx ends.
func (c *Command) Watch(ctx context.Context) error {
	request, err := c.request(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(localInputs(request), exists) {
		return fmt.Errorf("--watch has nothing to watch: %s is not a file or folder here", c.Chart)
	}
	loop := watch.Loop{
		Inputs:   func() []string { return localInputs(request) },
		Outputs:  append(c.Printer.Paths(), request.FixDir),
		IsOutput: c.Printer.IsStream,
		Check: func(ctx context.Context) error {
			results := c.Settings.Check(ctx, c.Runner, request)
			if ctx.Err() != nil {
				return nil
			}
			return c.Printer.Update(results)
		},
	}
	return loop.Run(ctx)
}

func (c *Command) request(ctx context.Context) (rehearsal.Request, error) {
	clusters, err := c.Settings.Clusters(c.Settings.Flags.Cluster.Target)
	if err != nil {
		return c.Settings.Request(c.Chart, rehearsal.Cluster{}), err
	}
	request := c.Settings.Request(c.Chart, clusters[0])
	request.From, err = c.From.Chart(ctx, request.Chart, c.Copies)
	if request.From != nil && isPath(c.Chart) {
		request.Chart.Source.Repo = "" // It can only be meant for the old chart.
	}
	return request, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
