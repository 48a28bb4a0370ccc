// Package config reads chartcheck.yaml. The keys are documented in docs/configuration.md and chartcheck.schema.json.
package config

import (
	"os"
	"path/filepath"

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
	Charts      []Chart
	Ignore      []Ignore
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
}

// Chart holds the settings for the chart in the folder Path.
type Chart struct {
	Path      string
	Release   string
	Namespace string
	Values    []string
	CRDs      []string
}

// Ignore takes out the findings of a rule. Chart and Object, when set, narrow it.
type Ignore struct {
	Rule  string
	Chart string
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
			entries = append(entries, plan.Ignore{Rule: ignore.Rule, Object: ignore.Object})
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
