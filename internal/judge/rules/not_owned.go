package rules

import (
	"errors"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func notOwned() rule {
	return rule{eachStep: checkNotOwned, Rule: finding.Rule{
		Name:    "not-owned",
		Summary: "An object exists and belongs to another release, or to none.",
		Meaning: `Helm takes an existing object into a release only if it has the label and the two annotations of
that release. CRDs that were installed from crds/ have none.`,
		Fix: `Give the object another name, or adopt it with --take-ownership or the commands in the hint.
Adopting takes it from its owner.`,
	}}
}

func checkNotOwned(d *deploy, step *gate.Step) []Draft {
	var owner *render.OwnershipError
	if !errors.As(step.Err, &owner) {
		return nil
	}
	name := fieldpath.Keys("metadata", "name")
	if owner.Release != "" && (owner.Release != d.Options.Release || owner.Namespace != d.Options.Namespace) {
		return []Draft{about(finding.Error, step.Object, name, "it exists and belongs to release %s in namespace %s", owner.Release, owner.Namespace).
			detail(step.Err).hint("put the release's name or namespace in the object's name, or take it over with helm upgrade --take-ownership")}
	}
	return []Draft{about(finding.Error, step.Object, name, "it exists and no Helm release owns it").detail(step.Err).
		hint("adopt it with helm upgrade --take-ownership, or:\nkubectl label --overwrite %[1]s app.kubernetes.io/managed-by=Helm\n"+
			"kubectl annotate --overwrite %[1]s meta.helm.sh/release-name=%[2]s meta.helm.sh/release-namespace=%[3]s",
			kubectlName(step.Stated), d.Options.Release, d.Options.Namespace)}
}
