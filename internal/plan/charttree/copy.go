package charttree

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxCopiedFiles stops a link to a large tree from filling the disk.
const maxCopiedFiles = 100_000

// Copy copies the chart and its LocalDependencies below dest, so that dependencies can be built without
// touching the originals. Each folder keeps its whole path, so that every relative reference holds.
func Copy(chartDir, dest string) (copiedChartDir string, err error) {
	chartDir, err = filepath.Abs(chartDir)
	if err != nil {
		return "", err
	}
	dependencies, err := LocalDependencies(chartDir)
	if err != nil {
		return "", err
	}
	c := copier{dest: Canonical(dest), done: map[string]bool{}}
	for _, dir := range append(dependencies, chartDir) {
		for _, reference := range relativeReferences(dir) {
			if !filepath.IsLocal(filepath.Join(unrooted(dir), reference)) {
				return "", fmt.Errorf("%s depends on file://%s, which is above the file system's root", dir, reference)
			}
		}
		c.chart = Canonical(dir)
		if err := c.copy(dir, filepath.Join(dest, unrooted(dir)), nil); err != nil {
			return "", fmt.Errorf("copy %s: %w", dir, err)
		}
	}
	return filepath.Join(dest, unrooted(chartDir)), nil
}

func unrooted(absolute string) string {
	return strings.TrimLeft(strings.TrimPrefix(absolute, filepath.VolumeName(absolute)), `/\`)
}

type copier struct {
	// dest and chart, the one being copied, are canonical.
	dest, chart string
	// done holds what was written, since a dependency may lie inside the chart that needs it.
	done map[string]bool
}

// copy follows links, as Helm does. Folders are always made anew, so that a build cannot write through a link.
func (c *copier) copy(from, to string, ancestors []string) error {
	resolved := Canonical(from)
	if c.done[to] || resolved == c.dest {
		return nil
	}
	if c.done[to] = true; len(c.done) > maxCopiedFiles {
		return fmt.Errorf("more than %d files", maxCopiedFiles)
	}
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		if slices.Contains(ancestors, resolved) {
			return fmt.Errorf("%s is a link to a folder that holds it", from)
		}
		return c.copyFolder(from, to, append(slices.Clip(ancestors), resolved))
	case !within(c.chart, resolved):
		// It stays a link, so that nothing takes it for one of the chart's files and quotes it in a report.
		return os.Symlink(resolved, to)
	case info.Mode().IsRegular():
		return copyFile(from, to)
	}
	return nil
}

func (c *copier) copyFolder(from, to string, ancestors []string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		if err := c.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), ancestors); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
