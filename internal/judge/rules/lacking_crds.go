package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

func checkBorrowed(e *inquiry) (drafts []Draft) {
	lent := map[string][]string{}
	for name, chart := range e.Cluster.Lenders {
		lent[chart] = append(lent[chart], name)
	}
	for _, chart := range slices.Sorted(maps.Keys(lent)) {
		slices.Sort(lent[chart])
		drafts = append(drafts, NotChecked("the chart %s is taken to be installed first, for its CRD of %s",
			chart, some(lent[chart], 4)).Prominently())
	}
	return drafts
}

// Unrendered gives a note for each API.
func Unrendered(objects []evidence.Unrendered) (drafts []Draft) {
	for _, group := range lists.GroupBy(objects, func(each evidence.Unrendered) string { return each.API }) {
		var names []string
		for _, each := range group {
			names = append(names, each.Object.String())
		}
		draft := NotChecked("not rendered, as a blank cluster lacks %s: %s",
			cmp.Or(group[0].API, "an API that the chart asks for"), some(names, 4))
		draft.At = &render.Object{Template: group[0].Template, Item: -1, Stated: &unstructured.Unstructured{}}
		drafts = append(drafts, draft.Prominently().detail(strings.Join(names, "\n")).
			hint("give its CRDs with --crds, or under crds in chartcheck.yaml"))
	}
	return drafts
}
