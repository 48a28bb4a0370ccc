package render

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
)

// generousAPIs is .Capabilities.APIVersions of a cluster that has every other project's CRDs too.
type generousAPIs []string

// apis are the cluster's as the templates are to see them.
func (a Alteration) apis(served []string) interface{ Has(string) bool } {
	if a.Generous {
		return generousAPIs(slices.Concat(served, a.APIs))
	}
	return chartutil.VersionSet(slices.Concat(served, a.APIs))
}

// Has is called by templates.
func (g generousAPIs) Has(api string) bool {
	return slices.Contains(g, api) || IsCustomAPI(api)
}

// IsCustomAPI is true of a group, with or without a version and a kind, that is not Kubernetes' own.
func IsCustomAPI(api string) bool {
	group, _, _ := strings.Cut(api, "/")
	return strings.Contains(group, ".") && !catalog.IsBuiltIn(group)
}
