package rules

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func deprecatedAPI() rule {
	return rule{
		name:    "deprecated-api",
		summary: "An object uses an API version that is deprecated.",
		meaning: `The deploy works today. Once the cluster stops serving the version, the stored release blocks
every upgrade, even to a chart that no longer uses it.`,
		fix: `Move to the newer version, or stop rendering the object, and upgrade the release before the cluster.`,

		eachEntry: checkDeprecatedAPI,
	}
}

// isDeprecation tells the server's warning about a whole API from those about a field.
func isDeprecation(entry *evidence.Entry, warning string) bool {
	if strings.HasPrefix(warning, entry.Stated.GetAPIVersion()+" "+entry.Stated.GetKind()+" is deprecated") {
		return true
	}
	isIts := func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version.DeprecationWarning != nil && *version.DeprecationWarning == warning
	}
	return entry.CRD != nil && slices.ContainsFunc(entry.CRD.Outline.Spec.Versions, isIts)
}

func checkDeprecatedAPI(_ *inquiry, entry *evidence.Entry) (drafts []Draft) {
	for _, warning := range entry.Warnings {
		if isDeprecation(entry, warning) {
			draft := about(finding.Warning, entry.Object, fieldpath.Keys("apiVersion"), "%s", warning)
			draft.Detail = warning
			drafts = append(drafts,
				draft.hint("move off it, and upgrade the release before the cluster stops serving it"))
		}
	}
	return drafts
}
