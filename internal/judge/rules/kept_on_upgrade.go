package rules

import (
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func keptOnUpgrade() rule {
	return rule{
		name:    "kept-on-upgrade",
		summary: "The chart no longer states a field or a key, and the upgrade leaves it in force.",
		meaning: `The server copies some fields to others, which the removal does not reach. A key of a Secret's
stringData lives on in its data, and a Pod's serviceAccountName comes back from the deprecated serviceAccount. It
is reported only if replacing the whole object would have removed it.`,
		fix: `State the value that you want, such as serviceAccountName: default, or remove the field by hand. A Secret
that is written with data loses its keys as expected.`,

		eachEntry: checkSurvivors,
	}
}

func checkSurvivors(e *inquiry, entry *evidence.Entry) (drafts []Draft) {
	for _, path := range e.losses[entry].Survivors {
		name, value := path[len(path)-1].Key, ""
		fix := fmt.Sprintf("state the value that you want, or remove it by hand: kubectl edit %s",
			kubectlName(entry.Stated))
		kept, _ := path.Get(entry.Stored.Object)
		if isAccount := name == "serviceAccountName" || name == "serviceAccount"; isAccount && kept == "default" {
			continue
		} else if isAccount {
			value, fix = fmt.Sprintf(" (%v)", kept), "state "+name+": default"
		} else if path[0].Key == "stringData" {
			fix = fmt.Sprintf("remove the key by hand, and use data from then on: kubectl edit %s",
				kubectlName(entry.Stated))
		}
		draft := about(finding.Warning, entry.Object, path, "%s%s is no longer stated, but stays in force", path, value)
		// An index is that of the last deploy.
		if item := slices.IndexFunc(path, func(step fieldpath.Step) bool { return step.IsIndex }); item >= 0 {
			draft.Path = path[:item]
		}
		drafts = append(drafts, draft.hint("%s", fix))
	}
	return drafts
}
