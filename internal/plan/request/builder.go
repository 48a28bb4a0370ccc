package request

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/render"
)

// builder gives one chart its dependencies.
type builder struct {
	copies *Copies
	update bool
	// needing are the charts that wait for this one.
	needing []string
}

func (b builder) complete(ctx context.Context, chartDir string) (string, error) {
	if _, err := os.Lstat(filepath.Join(chartDir, ".git")); err != nil && !render.MissingDependencies(chartDir) {
		return chartDir, nil
	} else if slices.Contains(b.needing, chartDir) {
		return "", fmt.Errorf("%s depends on itself", chartDir)
	}
	folder, err := b.copies.Folder()
	if err != nil {
		return "", err
	}
	copied, err := charttree.Copy(chartDir, folder)
	if err != nil {
		return "", err
	}
	b.needing = append(slices.Clip(b.needing), chartDir)
	if err := b.build(ctx, copied); err != nil {
		return "", fmt.Errorf("%s: %w", chartDir, err)
	}
	return copied, nil
}

func (b builder) build(ctx context.Context, copied string) error {
	if !render.MissingDependencies(copied) {
		return nil
	}
	local, err := charttree.LocalDependencies(copied)
	if err != nil {
		return err
	}
	source := b.copies.Source
	source.DependencyUpdate = b.update
	for _, dir := range append(local, copied) {
		if err := b.mirror(ctx).BuildDependencies(ctx, dir, source, b.copies.Log); err != nil {
			return err
		}
	}
	return nil
}

// mirror completes its folders, as the charts of a repository are.
func (b builder) mirror(ctx context.Context) render.Mirror {
	if b.copies.Mirror == nil {
		return nil
	}
	return func(source render.Source) (string, error) {
		path, err := b.copies.Mirror(source)
		if err != nil || path == "" {
			return "", err
		}
		return builder{copies: b.copies, needing: b.needing}.complete(ctx, path)
	}
}
