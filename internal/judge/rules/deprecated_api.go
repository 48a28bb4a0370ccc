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
	return rule{eachEntry: checkDeprecatedAPI, Rule: finding.Rule{
		Name:    "deprecated-api",
		Summary: "An object uses an API version that is deprecated.",
		Meaning: `The deploy works today. Once the cluster stops serving the version, the stored release blocks
every upgrade, even to a chart that no longer uses it.`,
		Fix: `Move to the newer version, or stop rendering the object, and upgrade the release before the cluster.`,
	}}
}

// isDeprecation tells the server's warning about a whole API from those about a field.
func isDeprecation(entry *evidence.Entry, warning string) bool {
	if strings.HasPrefix(warning, entry.Stated.GetAPIVersion()+" "+entry.Stated.GetKind()+" is deprecated") {
		return true
	}
	return entry.CRD != nil && slices.ContainsFunc(entry.CRD.Outline.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return version.DeprecationWarning != nil && *version.DeprecationWarning == warning
	})
}

func checkDeprecatedAPI(_ *inquiry, entry *evidence.Entry) (drafts []Draft) {
	for _, warning := range entry.Warnings {
		if isDeprecation(entry, warning) {
			draft := about(finding.Warning, entry.Object, fieldpath.Keys("apiVersion"), "%s", warning)
			draft.Detail = warning
			drafts = append(drafts, draft.hint("move off it, and upgrade the release before the cluster stops serving it"))
		}
	}
	return drafts
}
