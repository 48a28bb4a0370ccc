package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// group is one finding with all the results that have it.
type group struct {
	finding.Finding
	results []*finding.Result
	// values holds each place that set the value, since each values file may have its own.
	values []finding.Value
	// sets has the flags that each result needs to show it. The Finding has the fewest.
	sets map[*finding.Result]string
	// fingerprint is unique within a report, and survives edits that only move lines.
	fingerprint string
}

// groupsOf merges the findings that repeat, gravest first. fileOf says which file a finding counts as being in.
func groupsOf(results []*finding.Result, fileOf func(*finding.Result, *finding.Source) string) []*group {
	var groups []*group
	byKey := map[[4]string]*group{}
	namesakes := fingerprints{}
	for _, result := range results {
		for _, f := range result.Findings {
			id := identity(f, fileOf(result, f.Source))
			source := cmp.Or(f.Source, &finding.Source{})
			key := [4]string{id, string(f.Severity), f.Message, position(source.File, source.Line)}
			g := byKey[key]
			if g == nil {
				g = &group{Finding: f, sets: map[*finding.Result]string{}, fingerprint: namesakes.next(id)}
				byKey[key] = g
				groups = append(groups, g)
			}
			g.add(result, f)
		}
	}
	return slices.Concat(
		withSeverity(groups, finding.Error), withSeverity(groups, finding.Warning), withSeverity(groups, finding.Note))
}

// fingerprints counts the uses of each identity, to keep them apart.
type fingerprints map[string]int

func (f fingerprints) next(id string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s%d", id, f[id]))
	f[id]++
	return fmt.Sprintf("%x", sum[:16])
}

func (g *group) add(result *finding.Result, f finding.Finding) {
	if !slices.Contains(g.results, result) {
		g.results = append(g.results, result)
	}
	if f.Value != nil && !slices.Contains(g.values, *f.Value) {
		g.values = append(g.values, *f.Value)
	}
	if strings.Count(f.Set, "=") < strings.Count(g.Set, "=") {
		g.Set = f.Set
	}
	g.sets[result] = f.Set
	if f.OnlyHelm != g.OnlyHelm {
		g.OnlyHelm = ""
	}
}

// Helm's own messages quote positions, as in "widget.yaml:6:12" and "line 6".
var quotedPosition = regexp.MustCompile(`(\bline |\.[a-z]+:)\d+(:\d+)?`)

// identity is what stays of a finding when lines move.
func identity(f finding.Finding, file string) string {
	object := cmp.Or(f.Object, &finding.Object{}).String()
	return fmt.Sprintf("%q", []string{f.Rule, file, object, f.Field, quotedPosition.ReplaceAllString(f.Message, "$1")})
}

func withSeverity(groups []*group, severity finding.Severity) []*group {
	return lists.Filter(groups, func(g *group) bool { return g.Severity == severity })
}
