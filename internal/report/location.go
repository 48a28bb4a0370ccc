package report

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// location is a place that a CI system can link to.
type location struct {
	// path is relative to the repository, with forward slashes. It is empty when no file there is to blame.
	path                    string
	line, column, endColumn int
	// exact is false when path only stands in for the finding's source.
	exact bool
}

// locate finds the source in the repository, or else the archive that holds it, or else the chart.
func (r Report) locate(result *finding.Result, source *finding.Source) location {
	if source != nil {
		if path := r.repoPath(source.File); path != "" {
			if archive, inside := enclosingArchive(path); inside {
				return location{path: archive}
			}
			return location{
				path: path, line: source.Line, column: source.Column, endColumn: source.EndColumn, exact: true,
			}
		}
	}
	if result.Chart == "" {
		return location{}
	}
	path, _ := enclosingArchive(r.repoPath(result.Chart + "/Chart.yaml"))
	return location{path: path}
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

func enclosingArchive(path string) (archive string, inside bool) {
	parts := strings.Split(path, "/")
	for i, part := range parts[:len(parts)-1] {
		if strings.HasSuffix(part, ".tgz") || strings.HasSuffix(part, ".tar.gz") {
			return strings.Join(parts[:i+1], "/"), true
		}
	}
	return path, false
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
