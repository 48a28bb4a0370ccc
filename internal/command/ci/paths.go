package ci

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

// checkPaths refuses once what every check would fail on, or pass over. The files of other targets
// and charts than these may be made by another job, so they need not exist.
func (c *Command) checkPaths(ctx context.Context, charts []charttree.Chart, clusters []plan.Cluster) error {
	config := c.Settings.Config
	var paths []string
	for _, chart := range config.Charts {
		paths = append(paths, chart.Path)
	}
	for _, ignore := range config.Ignore {
		paths = append(paths, ignore.Chart)
	}
	for _, chart := range charts {
		paths = append(append(paths, config.Chart(chart.Dir).Values...), config.Chart(chart.Dir).CRDs...)
	}
	for _, cluster := range clusters {
		paths = append(paths, request.ReadBy(cluster, c.Settings.Release.Chart)...)
	}
	for _, path := range request.Local(paths) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s%s does not exist", config.PlaceOf(path), path)
		} else if err != nil {
			return fmt.Errorf("%s%w", config.PlaceOf(path), err)
		}
	}
	return rehearsal.CheckAssumed(ctx, clusters)
}
