package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// unknownKinds sums up the kinds of a repository's charts that have no CRD. It returns escaped lines.
func (d digest) unknownKinds() (summary []string) {
	users := map[string]sets.Set[string]{}
	for _, result := range d.results {
		for _, f := range result.Findings {
			if f.Want != finding.WantsCRD || f.Object == nil {
				continue
			}
			kind := f.Object.APIVersion + " " + f.Object.Kind
			users[kind] = users[kind].Union(sets.New(result.Chart))
		}
	}
	if len(users) == 0 || !d.OfCharts {
		return nil
	}
	summary = append(summary, "These kinds have no CRD:")
	for _, kind := range slices.Sorted(maps.Keys(users)) {
		charts := sets.List(users[kind])
		if len(charts) > 3 && !d.Verbose {
			charts = append(charts[:2], fmt.Sprintf("and %d more", len(charts)-2))
		}
		summary = append(summary, "  "+oneLine(kind+", in "+strings.Join(charts, ", ")))
	}
	return append(summary, "Save their CRDs in a folder, and name it in chartcheck.yaml:", "  crds: [vendor/crds]")
}
