package main

import (
	"fmt"

	"sigs.k8s.io/yaml"
)

// prebuiltPlugin is the repository's plugin.yaml without the hooks that build from source.
func prebuiltPlugin(source []byte, version string) ([]byte, error) {
	var manifest map[string]any
	if err := yaml.UnmarshalStrict(source, &manifest); err != nil {
		return nil, fmt.Errorf("read plugin.yaml: %w", err)
	}
	manifest["version"] = version
	delete(manifest, "hooks")
	return yaml.Marshal(manifest)
}
