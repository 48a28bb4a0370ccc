package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Rerender returns the objects and hooks that a record's own chart and values would give in an
// upgrade on such a cluster. A record lacks the subcharts, and lookup finds nothing.
func Rerender(
	record *unstructured.Unstructured, server version.Info, apis catalog.Catalog,
) (objects []*unstructured.Unstructured, _ error) {
	var stored struct {
		Release
		Chart  *chart.Chart
		Config map[string]any
	}
	content, err := unpack(record)
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil || stored.Chart == nil || stored.Chart.Metadata == nil ||
		slices.Contains(stored.Chart.Templates, nil) || slices.Contains(stored.Chart.Files, nil) {
		return nil, cmp.Or(err, errors.New("the record holds no whole chart"))
	}
	if wanted := stored.Chart.Metadata.KubeVersion; wanted != "" &&
		!chartutil.IsCompatibleRange(wanted, server.GitVersion) {
		return nil, fmt.Errorf("it requires kubeVersion %s", wanted)
	}
	values, err := chartutil.ToRenderValuesWithSchemaValidation(stored.Chart, stored.Config, chartutil.ReleaseOptions{
		Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Revision + 1, IsUpgrade: true,
	}, capabilities(server, apis), true)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(stored.Chart, values)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			objects = append(objects, yamldoc.Objects(files[name])...)
		}
	}
	return objects, err
}

func capabilities(server version.Info, apis catalog.Catalog) *chartutil.Capabilities {
	c := &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}
	for _, group := range apis.Groups() {
		for name, resources := range apis.Served[group] {
			apiVersion := schema.GroupVersion{Group: group, Version: name}.String()
			c.APIVersions = append(c.APIVersions, apiVersion)
			for _, resource := range resources {
				c.APIVersions = append(c.APIVersions, apiVersion+"/"+resource.Kind)
			}
		}
	}
	return c
}
