// Package rerender renders the chart in a release record again, for another cluster. A record lacks
// the subcharts, and lookup finds nothing. Both majors store charts alike, so Helm 3 renders them.
package rerender

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/version"

	"github.com/chartcheck/chartcheck/internal/kube/record"
)

// Request is plain data, as templates can run away and belong in a worker.
type Request struct {
	// Release is the JSON in a record.
	Release []byte
	Server  version.Info
	APIs    []string
}

// Outcome is what an upgrade with the release's own chart and values would render.
type Outcome struct {
	Manifests []string
	// Subcharts were left out.
	Subcharts []string
	Error     string
}

// Run renders in this process.
func (r Request) Run() (outcome Outcome) {
	if err := r.render(&outcome); err != nil {
		outcome.Error = err.Error()
	}
	return outcome
}

func (r Request) render(into *Outcome) error {
	var stored struct {
		record.Release
		Chart  *chart.Chart
		Config map[string]any
	}
	if err := json.Unmarshal(r.Release, &stored); err != nil {
		return fmt.Errorf("reading the record's chart: %w", err)
	} else if stored.Chart == nil || stored.Chart.Metadata == nil || slices.Contains(stored.Chart.Templates, nil) ||
		slices.Contains(stored.Chart.Files, nil) || slices.Contains(stored.Chart.Metadata.Dependencies, nil) {
		return errors.New("the record holds no whole chart")
	}
	for _, dependency := range stored.Chart.Metadata.Dependencies {
		into.Subcharts = append(into.Subcharts, dependency.Name)
	}
	if wanted := stored.Chart.Metadata.KubeVersion; wanted != "" &&
		!chartutil.IsCompatibleRange(wanted, r.Server.GitVersion) {
		return fmt.Errorf("it requires kubeVersion %s", wanted)
	}
	values, err := chartutil.ToRenderValuesWithSchemaValidation(stored.Chart, stored.Config, chartutil.ReleaseOptions{
		Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Revision + 1, IsUpgrade: true,
	}, &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: r.Server.GitVersion, Major: r.Server.Major, Minor: r.Server.Minor},
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion, APIVersions: r.APIs,
	}, true)
	if err != nil {
		return err
	}
	files, err := engine.Render(stored.Chart, values)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			into.Manifests = append(into.Manifests, files[name])
		}
	}
	return err
}
