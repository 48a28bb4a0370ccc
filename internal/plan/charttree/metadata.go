package charttree

import (
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

const (
	chartFile = "Chart.yaml"
	// requirementsFile holds the dependencies of a chart with apiVersion v1.
	requirementsFile = "requirements.yaml"
	maxMetadataBytes = 1 << 20
)

type metadata struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Type         string `json:"type"`
	Deprecated   bool   `json:"deprecated"`
	Dependencies []struct {
		Repository string `json:"repository"`
	} `json:"dependencies"`
}

func isChart(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, chartFile))
	return err == nil
}

// readMetadata returns nothing for a missing or broken file. Helm says what is wrong with it when it loads the chart.
func readMetadata(path string) metadata {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxMetadataBytes {
		return metadata{}
	}
	var m metadata
	if content, err := os.ReadFile(path); err != nil || yaml.Unmarshal(content, &m) != nil {
		return metadata{}
	}
	return m
}
