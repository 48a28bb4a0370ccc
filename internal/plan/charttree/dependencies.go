package charttree

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// LocalDependencies returns the folders of the chart's file:// dependencies, and of theirs, in an order in
// which they can be built: each comes before the charts that need it.
//
// It leaves out those that are missing, which Helm reports if it needs them, and those named by an absolute
// path. So for a chart that Copy or CopyAt made, every folder is part of the copy and may be changed.
func LocalDependencies(chartDir string) ([]string, error) {
	if _, err := os.Lstat(filepath.Join(chartDir, chartFile)); err != nil {
		return nil, fmt.Errorf("read the dependencies of %s: %w", chartDir, err)
	}
	var ordered []string
	seen := map[string]bool{Canonical(chartDir): true}
	var visit func(dir string)
	visit = func(dir string) {
		for _, reference := range relativeReferences(dir) {
			dependency := filepath.Join(dir, reference)
			if id := Canonical(dependency); !seen[id] && isChart(dependency) {
				seen[id] = true
				visit(dependency)
				ordered = append(ordered, dependency)
			}
		}
	}
	visit(chartDir)
	return ordered, nil
}

// references returns the paths after file:// in the chart's own dependencies.
func references(chartDir string) []string {
	var paths []string
	for _, file := range []string{chartFile, requirementsFile} {
		for _, dependency := range readMetadata(filepath.Join(chartDir, file)).Dependencies {
			if path, local := strings.CutPrefix(dependency.Repository, "file://"); local {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func relativeReferences(chartDir string) []string {
	return slices.DeleteFunc(references(chartDir), isAbsolute)
}

// isAbsolute is Helm's test, on every system.
func isAbsolute(reference string) bool {
	return strings.HasPrefix(reference, "/")
}
