package charttree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
)

// CopyAt is Copy for the chart as it was at a commit, with the dependencies that it had then.
// The error wraps fs.ErrNotExist if the chart did not exist then.
func CopyAt(ctx context.Context, repo *gitrepo.Repo, commit, chartDir, dest string) (copiedChartDir string, err error) {
	chart, isInside := Inside(repo.Root, chartDir)
	if !isInside {
		return "", fmt.Errorf("%s is outside the repository %s", chartDir, repo.Root)
	}
	if err := exportChart(ctx, repo, commit, chart, dest); err != nil {
		return "", err
	}
	seen := map[string]bool{chart: true}
	for queue := []string{chart}; len(queue) > 0; queue = queue[1:] {
		for _, reference := range relativeReferences(filepath.Join(dest, queue[0])) {
			dependency := filepath.Join(queue[0], reference)
			if seen[dependency] {
				continue
			}
			seen[dependency] = true
			// Helm reports a missing dependency if it needs it. The chart itself did exist.
			switch err := exportChart(ctx, repo, commit, dependency, dest); {
			case err == nil:
				queue = append(queue, dependency)
			case !errors.Is(err, fs.ErrNotExist):
				return "", fmt.Errorf("dependency file://%s of %s: %w", reference, queue[0], err)
			}
		}
	}
	return filepath.Join(dest, chart), nil
}

// exportChart names Chart.yaml first, so that a folder without one counts as absent.
func exportChart(ctx context.Context, repo *gitrepo.Repo, commit, chart, dest string) error {
	return repo.Export(ctx, commit, dest, filepath.Join(chart, chartFile), chart)
}
