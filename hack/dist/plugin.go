package main

import (
	"fmt"

	"sigs.k8s.io/yaml"
)

type pluginManifest struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Usage       string            `json:"usage"`
	Description string            `json:"description"`
	Command     string            `json:"command"`
	Hooks       map[string]string `json:"hooks,omitempty"`
}

// prebuiltPlugin is the repository's plugin.yaml without the hooks that build from source.
func prebuiltPlugin(source []byte, version string) ([]byte, error) {
	var manifest pluginManifest
	if err := yaml.UnmarshalStrict(source, &manifest); err != nil {
		return nil, fmt.Errorf("read plugin.yaml: %w", err)
	}
	manifest.Version, manifest.Hooks = version, nil
	return yaml.Marshal(manifest)
}
