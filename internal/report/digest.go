package report

import (
	"cmp"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// digest is a report with what the formats work out from it.
type digest struct {
	Report
	results, unchecked []*finding.Result
	// With more than one scenario, a finding must say where it occurs.
	scenarios []scenario
	groups    []*group
}

func digestOf(r Report) digest {
	d := digest{Report: r}
	for i := range r.Results {
		result := &r.Results[i]
		d.results = append(d.results, result)
		if verdictOf(result) == finding.Unchecked {
			d.unchecked = append(d.unchecked, result)
		}
	}
	d.scenarios = scenariosOf(d.results)
	d.groups = groupsOf(d.results, func(_ *finding.Result, source *finding.Source) string {
		return cmp.Or(source, &finding.Source{}).File
	})
	return d
}

// locatedDigestOf is for the formats that annotate files. It keeps apart the repeats in different files.
func locatedDigestOf(r Report) digest {
	d := digestOf(r)
	d.groups = groupsOf(d.results, func(result *finding.Result, source *finding.Source) string {
		return r.locate(result, source).path
	})
	return d
}

// isFolded is true of the notes that a report only counts.
func (d digest) isFolded(g *group) bool {
	return g.Severity == finding.Note && !g.Prominent && !d.Verbose
}

func (d digest) shown() []*group {
	return slices.DeleteFunc(slices.Clone(d.groups), d.isFolded)
}
