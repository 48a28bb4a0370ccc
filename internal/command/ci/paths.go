package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

// checkPaths refuses once what every check would fail on, or pass over. The files of other targets
// and charts than these may be made by another job, so they need not exist.
func (c *Command) checkPaths(ctx context.Context, charts []charttree.Chart, clusters []plan.Cluster) error {
	config := c.Settings.Config
	var inputs []request.Input
	for _, chart := range config.Charts {
		inputs = append(inputs, request.Input{Paths: []string{chart.Path}, Kind: request.ChartInput})
	}
	for _, ignore := range config.Ignore {
		inputs = append(inputs, request.Input{Paths: []string{ignore.Chart}, Kind: request.ChartInput})
	}
	assumed := slices.Clone(clusters)
	for _, chart := range charts {
		own := config.Chart(chart.Dir)
		inputs = append(inputs, request.Input{Paths: own.Values, Kind: request.FileInput})
		inputs = append(inputs, request.Input{Paths: own.CRDs})
		assumed = append(assumed, plan.Cluster{CRDs: own.CRDs, Piped: c.Settings.Cluster.Piped})
	}
	for _, cluster := range clusters {
		inputs = append(inputs, request.InputsOf(cluster, c.Settings.Release)...)
	}
	for _, input := range inputs {
		for _, path := range request.Local(input.Paths) {
			if err := checkPath(path, input.Kind); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(config.PlaceOf(path), input.Flag), err)
			}
		}
	}
	return rehearsal.CheckAssumed(ctx, assumed)
}

func checkPath(path string, kind request.InputKind) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist", path)
	case err != nil:
		return err
	case kind == request.FileInput && info.IsDir():
		return fmt.Errorf("%s is a folder", path)
	case kind == request.ChartInput && info.IsDir() && enclosingChart(filepath.Join(path, "Chart.yaml")) == "":
		return fmt.Errorf("%s has no Chart.yaml", path)
	}
	return nil
}
