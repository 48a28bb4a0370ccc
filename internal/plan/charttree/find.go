// Package charttree finds the charts of a folder tree, tells which ones a change affects, and copies them
// with the local charts that they depend on.
package charttree

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Chart is a chart that can be installed.
type Chart struct {
	// Dir continues the path that Find was given.
	Dir           string
	Name, Version string
	Deprecated    bool
	// ValueFiles are the chart's ci/*-values.yaml, sorted. Like Dir, they can be opened as they are.
	ValueFiles []string
}

// Find returns the charts in and below dirs, sorted by folder. It leaves out library charts, hidden folders,
// and charts inside another chart. A chart whose Chart.yaml is broken is returned, so that it gets reported.
func Find(dirs []string) ([]Chart, error) {
	var charts []Chart
	for _, dir := range dirs {
		found, err := findIn(filepath.Clean(dir))
		if err != nil {
			return nil, fmt.Errorf("look for charts in %s: %w", dir, err)
		}
		charts = append(charts, found...)
	}
	slices.SortFunc(charts, func(a, b Chart) int {
		return cmp.Compare(filepath.ToSlash(a.Dir), filepath.ToSlash(b.Dir))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(charts, func(chart Chart) bool {
		dir := Canonical(chart.Dir)
		repeated := seen[dir]
		seen[dir] = true
		return repeated
	}), nil
}

func findIn(dir string) ([]Chart, error) {
	if isChart(dir) {
		return describe(dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var charts []Chart
	for _, entry := range entries {
		child := filepath.Join(dir, entry.Name())
		// A link is followed only straight to a chart, so the search cannot loop.
		searchable := entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && isChart(child)
		if !searchable || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		found, err := findIn(child)
		if err != nil {
			return nil, err
		}
		charts = append(charts, found...)
	}
	return charts, nil
}

// describe returns the chart in dir, or none when it is a library.
func describe(dir string) ([]Chart, error) {
	metadata := readMetadata(filepath.Join(dir, chartFile))
	if metadata.Type == "library" {
		return nil, nil
	}
	chart := Chart{Dir: dir, Version: metadata.Version, Name: cmp.Or(metadata.Name, filepath.Base(Canonical(dir)))}
	chart.Deprecated = metadata.Deprecated
	ci := filepath.Join(dir, "ci")
	if info, err := os.Stat(ci); err == nil && info.IsDir() {
		// Not filepath.Glob, which would read brackets in dir as a pattern.
		entries, err := os.ReadDir(ci)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && strings.HasSuffix(entry.Name(), "-values.yaml") {
				chart.ValueFiles = append(chart.ValueFiles, filepath.Join(ci, entry.Name()))
			}
		}
	}
	return []Chart{chart}, nil
}
