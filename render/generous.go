package render

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
)

// generousAPIs is .Capabilities.APIVersions of a cluster that has every other project's CRDs too.
type generousAPIs []string

// Has is called by templates.
func (g generousAPIs) Has(api string) bool {
	return slices.Contains(g, api) || IsCustomAPI(api)
}

// IsCustomAPI is true of a group, with or without a version and a kind, that is not Kubernetes' own.
func IsCustomAPI(api string) bool {
	group, _, _ := strings.Cut(api, "/")
	return strings.Contains(group, ".") && !catalog.IsBuiltIn(group)
}
