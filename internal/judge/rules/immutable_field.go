package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
)

func immutableField() rule {
	return rule{
		name:    "immutable-field",
		summary: "The upgrade changes a field that cannot change.",
		meaning: `Selectors, claim templates, a cluster IP, a roleRef and the data of an immutable ConfigMap are fixed
when the object is made. --force does not help: it replaces in place, under the same rules. It is a note
if an earlier hook has the right to delete the object.`,
		fix: `Keep the old value, give the object a new name, or delete it before the upgrade.`,

		eachEntry: refusals(explainImmutable, refusal.Immutable),
	}
}

// quotedName matches the fields that the server lists as free to change in a StatefulSet.
var quotedName = regexp.MustCompile(`'(\w+)'`)

func explainImmutable(e *inquiry, entry *evidence.Entry, fault refusal.Fault, draft Draft) Draft {
	var mutable []string
	if _, list, found := strings.Cut(fault.Message, "for fields other than"); found {
		for _, match := range quotedName.FindAllStringSubmatch(list, -1) {
			mutable = append(mutable, match[1])
		}
	}
	if entry.Before != nil {
		if at, old, updated, found := fields.Change(entry.Before, entry.Stated, fault.Path, mutable...); found {
			draft.Path, draft.Field = at, at.String()
			draft.Message = fmt.Sprintf("%s: %s is immutable, and would change from %s to %s",
				draft.Object, at, old, updated)
		}
	}
	if deleter, mayDelete := e.Needs.Deleters[slices.Index(e.Journal, entry)]; deleter.IsSure {
		draft.Message += "; this passes only if hook " + deleter.Hook.String() + " deletes it first, as it may"
		draft.KeepsSeverity = true
		return draft.excuse(finding.Note).Prominently().hint("hooks are not run; see that this one does delete it")
	} else if mayDelete {
		draft = draft.hint("whether hook %s may delete it first is not known, as its roles could not be read",
			deleter.Hook)
	}
	name := kubectlName(entry.Stated)
	switch entry.Stated.GetKind() {
	case "CustomResourceDefinition":
		return draft.hint("keep the old value; kubectl delete %s would delete all its objects too", name)
	case "PersistentVolumeClaim":
		if e.Terms.Deployer != "" {
			return draft.hint("keep the old value; a new claim starts empty")
		}
		return draft.hint("keep the old value (helm get values %s shows the last release's); a new claim starts empty",
			helmName(e))
	case "StatefulSet":
		name += " --cascade=orphan"
	}
	return e.bySchema(entry, draft.remedy(e.Terms.Recreate,
		"keep the old value, or delete the object before the upgrade: kubectl delete %s", name))
}
