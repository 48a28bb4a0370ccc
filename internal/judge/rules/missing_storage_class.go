package rules

import (
	"github.com/chartcheck/chartcheck/internal/finding"
)

func missingStorageClass() rule {
	return rule{
		name:    "missing-storage-class",
		summary: "A new claim names a class that the cluster has no storage for.",
		meaning: `There is no StorageClass of that name, and no PersistentVolume of that class. The claim is accepted
and stays pending until one appears. With --wait Helm would time out, so then this is an error.`,
		fix: `Name a class that the cluster has, or leave the field out to get its default.`,

		check: checkStorageClasses,
	}
}

func checkStorageClasses(e *inquiry) (drafts []Draft) {
	for _, claim := range e.Claims {
		severity, outcome := finding.Note, "the claim stays pending"
		if e.Options.Wait {
			severity, outcome = finding.Error, e.Terms.Name()+" would wait for the claim and time out"
		}
		draft := about(severity, claim.Object, claim.Path,
			"the cluster has no StorageClass or volume for class %q, so %s", claim.Class, outcome)
		draft.Want = finding.WantsSetting
		drafts = append(drafts, draft.hint("kubectl get storageclass lists the classes"))
	}
	return drafts
}
