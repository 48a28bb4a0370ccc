package ci

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
)

func (c *Command) paths() ([]string, error) {
	if len(c.Paths) > 0 {
		return c.Paths, nil
	}
	folders, err := c.ChartTesting.Folders()
	if len(folders) == 0 {
		folders = []string{"."}
	}
	return folders, err
}

// findCharts returns the charts in the folders among paths, and those that the files among them are part of.
// One that chart-testing leaves out is checked only if it is named.
func (c *Command) findCharts(paths []string) ([]charttree.Chart, error) {
	var dirs, files []string
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("looking for charts: %w", err)
		case info.IsDir():
			dirs = append(dirs, path)
		default:
			files = append(files, path)
		}
	}
	if len(files) > 0 {
		owners, err := c.chartsOfFiles(files)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, owners...)
	}
	if len(dirs) == 0 {
		return nil, nil
	}
	charts, err := charttree.Find(dirs)
	if err == nil && len(charts) == 0 && len(files) == 0 {
		return nil, fmt.Errorf("no chart to install in %s; name a folder that has a Chart.yaml in or below it",
			strings.Join(dirs, ", "))
	}
	return slices.DeleteFunc(charts, func(chart charttree.Chart) bool {
		isNamed := func(path string) bool { return filepath.Clean(path) == chart.Dir }
		return c.ChartTesting.Excludes(chart.Dir) && !slices.ContainsFunc(paths, isNamed)
	}), err
}

// chartsOfFiles searches the working folder too, for the charts that depend on the files from elsewhere.
func (c *Command) chartsOfFiles(files []string) (dirs []string, err error) {
	places := []string{"."}
	for _, file := range files {
		if dir := enclosingChart(file); dir != "" && !slices.Contains(places, dir) {
			places = append(places, dir)
		}
	}
	charts, err := charttree.Find(places)
	if err != nil {
		return nil, err
	}
	charts, err = c.affected(charts, files)
	for _, chart := range charts {
		dirs = append(dirs, chart.Dir)
	}
	return dirs, err
}

// enclosingChart returns the outermost chart on the file's path, since a subchart is checked as part of its parent.
func enclosingChart(file string) (chart string) {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil {
			chart = dir
		}
		if dir == filepath.Dir(dir) || filepath.Base(dir) == ".." {
			return chart
		}
	}
}

// affected also counts the values files and CRDs that the configuration gives a chart, and the
// files that bear on all charts. The configuration is one even when it has been deleted.
func (c *Command) affected(charts []charttree.Chart, changed []string) ([]charttree.Chart, error) {
	shared := slices.Concat(c.Settings.Files(), config.Places("."), request.Local([]string{c.ChartTesting.Path}))
	var kept []charttree.Chart
	for _, chart := range charts {
		configured := c.Settings.Config.Chart(chart.Dir)
		inputs := []charttree.Chart{chart}
		for _, path := range slices.Concat(configured.Values, configured.CRDs, shared) {
			inputs = append(inputs, charttree.Chart{Dir: path})
		}
		touched, err := charttree.Affected(inputs, changed)
		if err != nil {
			return nil, err
		}
		if len(touched) > 0 {
			kept = append(kept, chart)
		}
	}
	return kept, nil
}

// siblings are all charts of the repository, selected or not. Outside one, the working folder stands for it.
func (c *Command) siblings(ctx context.Context, paths []string) (all plan.Siblings, err error) {
	root := "."
	if repo, err := gitrepo.Open(ctx, paths[0]); err == nil {
		root, _ = filepath.Rel(charttree.Canonical(root), repo.Root)
	}
	all.Folders, all.Source = paths, c.Copies.Source
	if _, isInside := charttree.Inside(root, paths[0]); isInside {
		all.Folders = append(slices.Clone(paths), root)
	}
	all.Scratch, err = c.Copies.Folder()
	return all, err
}
