// Package config reads chartcheck.yaml. The keys are documented in docs/configuration.md and chartcheck.schema.json.
package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Config is one chartcheck.yaml. Its paths are relative to the working folder, unless the file has them absolute.
type Config struct {
	// Path is the file, or empty when there is none.
	Path        string
	Targets     []Target
	Helm        []int
	PodSecurity string
	Rights      string
	// CRDs are assumed on every target.
	CRDs     []string
	Charts   []Chart
	Releases []Release
	Ignore   []Ignore
	Severity map[string]finding.Severity

	paths []writtenPath
}

type writtenPath struct {
	path string
	line int
}

// PlaceOf is the file and the line that have a path. It is empty for one from elsewhere.
func (c *Config) PlaceOf(path string) string {
	for _, written := range c.paths {
		if written.path == path {
			return fmt.Sprintf("%s:%d", c.Path, written.line)
		}
	}
	return ""
}

// Target is a cluster to rehearse on. With neither Snapshot nor Context it is a blank one.
type Target struct {
	Name     string
	Snapshot string
	Context  string
	// KubeVersion is the version of a blank cluster, or the one that a real cluster is moved to.
	KubeVersion string
	// PodSecurity and Rights, when set, replace the Config's.
	PodSecurity string
	Rights      string
	// CRDs add to the Config's.
	CRDs []string
	// Path, if set, is where Flux, Argo CD or helmfile finds its releases, which are then not the Config's.
	Path string
	// Sources has a folder for each URL, as --source does.
	Sources                      map[string]string
	Environment, DeployerVersion string
}

// Chart holds the settings for the chart in the folder Path.
type Chart struct {
	Path      string
	Release   string
	Namespace string
	Values    []string
	CRDs      []string
	Explore   []plan.Switch
}

// Release is a chart that is deployed to some of the targets.
type Release struct {
	Name, Namespace string
	// Chart is as it is written, and Path what it would mean as a path.
	Chart, Path   string
	Repo, Version string
	Values, Args  []string
	// Targets is empty for all of them.
	Targets []string
	Lines   Lines
}

// Lines are where a release and some of its keys are written. A key that is absent has 0.
type Lines struct {
	Release, Chart, Version, Values, Args, Targets int
}

// IsFor reports whether the release goes to the target of that name.
func (r Release) IsFor(target string) bool {
	return len(r.Targets) == 0 || slices.Contains(r.Targets, target)
}

// Resolve turns a path that is relative to the file into one from the working folder. A URL, which
// Helm takes for values and charts, stays as it is.
func (c *Config) Resolve(path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	path = filepath.Join(filepath.Dir(c.Path), path)
	if absolute, err := filepath.Abs(path); err == nil {
		return fromWorkDir(absolute)
	}
	return path
}

// Ignore takes out the findings of a rule. Chart, Release and Object, when set, narrow it.
type Ignore struct {
	Rule  string
	Chart string
	// Release is "name" or "namespace/name", where * stands for any text.
	Release string
	// Object is "Kind", "Kind/name" or "Kind/namespace/name", where * stands for any text.
	Object string
	Reason string
}

// Chart returns the settings for a chart folder, or the zero Chart when it has none.
func (c *Config) Chart(dir string) Chart {
	for _, chart := range c.Charts {
		if samePath(chart.Path, dir) {
			return chart
		}
	}
	return Chart{}
}

// Ignores returns the entries that apply to the chart at chartDir.
func (c *Config) Ignores(chartDir string) (entries []plan.Ignore) {
	for _, ignore := range c.Ignore {
		if ignore.Chart == "" || samePath(ignore.Chart, chartDir) {
			entries = append(entries, plan.Ignore{Rule: ignore.Rule, Object: ignore.Object, Release: ignore.Release})
		}
	}
	return entries
}

// samePath sees through links and different spellings.
func samePath(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	a, errA = filepath.Abs(a)
	b, errB = filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}
