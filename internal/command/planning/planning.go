// Package planning is "chartcheck plan": it judges the releases of a deploy repository on each of its targets.
package planning

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan/releaselist"
)

// Command plays the targets side by side.
type Command struct {
	List      releaselist.Reader
	Jobs      int
	NewRunner func() worker.Reader
	Progress  func(text string)
}

// Run returns the results by target, and then in the order of deploying. What an interruption cuts short
// is unchecked.
func (c *Command) Run(ctx context.Context) ([]finding.Result, error) {
	c.Progress("Fetching the charts")
	jobs, err := c.List.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	results := make([][]finding.Result, len(jobs))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(c.Jobs)
	for i, job := range jobs {
		group.Go(func() (err error) {
			c.Progress(fmt.Sprintf("Rehearsing on target %d of %d", i+1, len(jobs)))
			runner := c.NewRunner()
			defer runner.Close() // The verdicts stand however a runner ends.
			results[i], err = c.play(running, runner, job)
			return err
		})
	}
	err = group.Wait()
	all := slices.Concat(results...)
	if !slices.ContainsFunc(all, func(result finding.Result) bool { return result.Verdict == finding.Unchecked }) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return all, err
}

func (c *Command) play(ctx context.Context, runner worker.Reader, job releaselist.Job) ([]finding.Result, error) {
	for _, request := range job.Requests {
		reading, err := runner.Read(ctx, request)
		if err == nil {
			err = c.List.Protect(reading.Inputs)
		}
		if name := request.Frame.TargetName; err != nil && name != "" {
			return nil, fmt.Errorf("target %s: %w", name, err)
		} else if err != nil {
			return nil, err
		} else if len(reading.Plan.Ops) > 0 {
			job.Plans = append(job.Plans, reading.Plan)
		}
	}
	return worker.Compare(ctx, runner, job.Plans), nil
}
