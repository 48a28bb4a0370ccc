package charttree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Affected returns the charts that are built from a changed path: one of their own files, a file that they
// link to, or the same for a chart that they depend on by file://, however indirectly.
func Affected(charts []Chart, changed []string) ([]Chart, error) {
	changed = slices.Clone(changed)
	for i, path := range changed {
		changed[i] = Canonical(path)
	}
	var affected []Chart
	for _, chart := range charts {
		sources, err := InputsOf(chart.Dir)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changed, sources.TouchedBy) {
			affected = append(affected, chart)
		}
	}
	return affected, nil
}

// InputsOf takes charts' folders, and any other files and folders.
func InputsOf(paths ...string) (in Inputs, _ error) {
	for _, path := range paths {
		if err := in.addChart(path); err != nil {
			return nil, fmt.Errorf("list the files of %s: %w", path, err)
		}
	}
	return in, nil
}

// Inputs holds the canonical files and folders that a chart is built from.
type Inputs []string

// TouchedBy takes a canonical path. It also counts a folder above an input, which is how git
// reports a change in a submodule.
func (in Inputs) TouchedBy(changed string) bool {
	return slices.ContainsFunc(in, func(path string) bool {
		return within(path, changed) || within(changed, path)
	})
}

func (in *Inputs) addChart(dir string) error {
	root := Canonical(dir)
	if slices.Contains(*in, root) {
		return nil
	}
	// A dependency that is gone counts too: deleting it may be the change.
	*in = append(*in, root)
	if !isChart(root) {
		return nil
	}
	for _, reference := range references(dir) {
		if !isAbsolute(reference) {
			reference = filepath.Join(dir, reference)
		}
		if err := in.addChart(reference); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			return in.addChart(LinkTarget(path))
		}
		return nil
	})
}

// LinkTarget works for a broken link too. It returns a path that is no link as it is.
func LinkTarget(link string) string {
	target, err := os.Readlink(link)
	if err != nil {
		return link
	}
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(link), target)
}
