// Package planning is "chartcheck plan": it judges the releases of a deploy repository on each of its targets.
package planning

import (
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
	NewRunner func() worker.Runner
	Progress  func(text string)
}

// Run returns the results by target, and then in the order of deploying.
func (c *Command) Run(ctx context.Context) ([]finding.Result, error) {
	c.Progress("Fetching the charts")
	plans, err := c.List.Plans(ctx)
	if err != nil {
		return nil, err
	}
	results := make([][]finding.Result, len(plans))
	var group errgroup.Group
	group.SetLimit(c.Jobs)
	for i, ofTarget := range plans {
		group.Go(func() error {
			c.Progress(fmt.Sprintf("Rehearsing on target %d of %d", i+1, len(plans)))
			runner := c.NewRunner()
			results[i] = worker.Compare(ctx, runner, ofTarget)
			return runner.Close()
		})
	}
	_ = group.Wait() // The verdicts stand however a runner ends.
	return slices.Concat(results...), context.Cause(ctx)
}
