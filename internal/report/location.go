package report

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// location is a place that a CI system can link to.
type location struct {
	// path is relative to the repository, with forward slashes. It is empty when no file there is to blame.
	path string
	line int
	// column and endColumn are 0 unless they mark a span of the line.
	column, endColumn int
	// exact is false when path only stands in for the finding's source.
	exact bool
}

// locate finds the source in the repository, or else the archive that holds it, or else the chart.
func (r Report) locate(result *finding.Result, source *finding.Source) location {
	source = cmp.Or(source, &finding.Source{})
	switch path := r.repoPath(source.File); {
	case onDisk(path) != path:
		return location{path: onDisk(path)}
	case path != "":
		at := location{path: path, line: source.Line, exact: true}
		if source.Line > 0 && source.Column > 0 && source.EndColumn > source.Column {
			at.column, at.endColumn = source.Column, source.EndColumn
		}
		return at
	case result.Entry != nil:
		return location{path: r.repoPath(result.Entry.File), line: result.Entry.Line}
	case result.Chart != "":
		return location{path: onDisk(r.repoPath(result.Chart + "/Chart.yaml"))}
	}
	return location{}
}

// anchor is locate for the formats that annotate a file. Where the chart is not
// in the repository, that is the values file behind it.
func (r Report) anchor(g *group) location {
	result := g.results[0]
	at := r.locate(result, g.Source)
	candidates := []location{at}
	for _, value := range g.values {
		candidates = append(candidates, location{path: r.repoPath(value.File), line: value.Line})
	}
	for _, file := range slices.Backward(result.Values) {
		candidates = append(candidates, location{path: r.repoPath(file)})
	}
	for _, candidate := range candidates {
		info, err := os.Stat(filepath.Join(cmp.Or(r.RepoRoot, r.WorkDir), candidate.path))
		if err == nil && info.Mode().IsRegular() {
			return candidate
		}
	}
	return at
}

// withRepoPaths returns a copy of g for readers who do not know the working folder.
func (r Report) withRepoPaths(g *group) *group {
	moved := *g
	if g.Source != nil {
		source := *g.Source
		source.File = cmp.Or(r.repoPath(source.File), source.File)
		moved.Source = &source
	}
	moved.values = slices.Clone(g.values)
	for i, value := range moved.values {
		moved.values[i].File = cmp.Or(r.repoPath(value.File), value.File)
	}
	return &moved
}

// inArchive matches a path that goes on inside an archive.
var inArchive = regexp.MustCompile(`(?s)^(.*?\.(?:tgz|tar\.gz))/.*`)

// onDisk cuts a path short at the first archive on it.
func onDisk(path string) string {
	return inArchive.ReplaceAllString(path, "$1")
}

// repoPath is empty for a file outside the repository. With no repository, the working folder takes its place.
func (r Report) repoPath(file string) string {
	if file == "" || strings.Contains(file, "://") {
		return ""
	}
	if r.RepoRoot == "" {
		if relative, err := filepath.Rel(r.WorkDir, file); err == nil && filepath.IsAbs(file) {
			file = relative
		}
		return filepath.ToSlash(filepath.Clean(file))
	}
	// Git gives its root with symbolic links resolved, and a shell its working folder without.
	resolved, _ := filepath.EvalSymlinks(r.WorkDir)
	for _, workDir := range []string{r.WorkDir, resolved} {
		absolute := file
		if !filepath.IsAbs(file) {
			absolute = filepath.Join(workDir, file)
		}
		if relative, err := filepath.Rel(r.RepoRoot, absolute); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative)
		}
	}
	return ""
}
