package request

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
)

// Base is the commit that a change starts from.
type Base struct {
	// Changed are the absolute paths at which the work tree differs from it.
	Changed []string

	repo   *gitrepo.Repo
	commit string
	copies *Copies
}

// Base finds the merge base with a ref, in the repository of a file or a folder.
func (c *Copies) Base(ctx context.Context, near, ref string) (_ *Base, err error) {
	b := &Base{copies: c}
	if b.repo, err = gitrepo.Open(ctx, near); err == nil {
		b.commit, err = b.repo.MergeBase(ctx, ref)
	}
	if err == nil {
		b.Changed, err = b.repo.Changed(ctx, b.commit)
	}
	if err != nil {
		return nil, fmt.Errorf("--since %s: %w", ref, err)
	}
	return b, nil
}

// Name is what a report calls it.
func (b *Base) Name() string {
	return GitPrefix + b.commit[:12]
}

// Chart copies a chart's folder as it was. The error wraps fs.ErrNotExist if it did not exist then.
func (b *Base) Chart(ctx context.Context, dir string) (string, error) {
	return b.copies.At(ctx, b.repo, b.commit, dir)
}

// Tree copies the whole repository as it was.
func (b *Base) Tree(ctx context.Context) (string, error) {
	return b.copies.Tree(ctx, b.repo, b.commit)
}

// File returns a copy of the file as it was, or the file itself if git did not have it.
func (b *Base) File(ctx context.Context, path string) (string, error) {
	inRepo, isInside := charttree.Inside(b.repo.Root, path)
	if !isInside {
		return path, nil
	}
	folder, err := b.copies.Folder()
	if err != nil {
		return "", err
	}
	err = b.repo.Export(ctx, b.commit, folder, inRepo)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	return filepath.Join(folder, inRepo), err
}
