// Package charttesting reads what a repository has told chart-testing, the tool named ct.
package charttesting

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Config has the keys of ct.yaml that bear on a verdict. Its paths start from the working folder, as for ct.
type Config struct {
	// Path is the file, or empty when there is none.
	Path         string `yaml:"-"`
	ChartDirs    words  `yaml:"chart-dirs"`
	Charts       words  `yaml:"charts"`
	Excluded     words  `yaml:"excluded-charts"`
	Remote       string `yaml:"remote"`
	TargetBranch string `yaml:"target-branch"`
	Namespace    string `yaml:"namespace"`
	ExtraArgs    string `yaml:"helm-extra-args"`
	ExtraSetArgs string `yaml:"helm-extra-set-args"`
}

// words is a list, or one text with commas.
type words []string

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(w))
	}
	*w = strings.FieldsFunc(node.Value, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}

// Discover loads the file that ct would. It returns an empty Config when there is none.
func Discover(getenv func(string) string) (Config, error) {
	dirs := []string{".", ".ct", filepath.Join(getenv("HOME"), ".ct"), "/usr/local/etc/ct", "/etc/ct"}
	if chosen := getenv("CT_CONFIG_DIR"); chosen != "" {
		dirs = []string{chosen}
	}
	for _, dir := range dirs {
		for _, name := range []string{"ct.json", "ct.yaml", "ct.yml"} {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
				return Load(filepath.Join(dir, name))
			}
		}
	}
	return Config{}, nil
}

// Load passes over the keys that are for ct alone.
func Load(path string) (Config, error) {
	config := Config{Path: path, Remote: "origin", TargetBranch: "main"}
	content, err := os.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("reading chart-testing's configuration: %w", err)
	} else if err := yaml.Unmarshal(content, &config); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Folders are where ct looks for charts. With none, the caller's default holds.
func (c Config) Folders() ([]string, error) {
	key, folders := "charts", c.Charts
	if len(folders) == 0 {
		key, folders = "chart-dirs", c.ChartDirs
	}
	for _, folder := range folders {
		if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %s names %s, which does not exist", c.Path, key, folder)
		}
	}
	if _, err := os.Stat("charts"); len(folders) == 0 && c.Path != "" && err == nil {
		folders = words{"charts"}
	}
	return folders, nil
}

// Excludes goes by the name of a chart's folder.
func (c Config) Excludes(chartDir string) bool {
	return slices.Contains(c.Excluded, filepath.Base(chartDir))
}

// Target is the ref that pull requests go to, or empty without a file.
func (c Config) Target() string {
	if c.Path == "" {
		return ""
	}
	return c.Remote + "/" + c.TargetBranch
}

// HelmArgs are cut at white space, as ct cuts them.
func (c Config) HelmArgs() []string {
	return strings.Fields(c.ExtraArgs + " " + c.ExtraSetArgs)
}
