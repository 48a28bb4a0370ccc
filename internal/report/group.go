package report

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// group is one finding with all the results that have it.
type group struct {
	finding.Finding
	results []*finding.Result
	// values holds each place that set the value, since each values file may have its own.
	values []finding.Value
	// fingerprint is unique within a report, and survives edits that only move lines.
	fingerprint string
}

// groupsOf merges the findings that repeat, gravest first.
func groupsOf(results []*finding.Result) []*group {
	return groupByFile(results, func(_ *finding.Result, f finding.Finding) string {
		if f.Source == nil {
			return ""
		}
		return f.Source.File
	})
}

// groupByFile is groupsOf for a caller with its own idea of which file a finding is in.
func groupByFile(results []*finding.Result, fileOf func(*finding.Result, finding.Finding) string) []*group {
	var groups []*group
	byKey := map[string]*group{}
	namesakes := fingerprints{}
	for _, result := range results {
		for _, f := range result.Findings {
			id := identity(f, fileOf(result, f))
			key := id + particulars(f)
			g := byKey[key]
			if g == nil {
				g = &group{Finding: f, fingerprint: namesakes.next(id)}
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
	if f.OnlyHelm != g.OnlyHelm {
		g.OnlyHelm = ""
	}
}

// Helm's own messages quote positions, as in "widget.yaml:6:12" and "line 6".
var quotedPosition = regexp.MustCompile(`(\bline |\.[a-z]+:)\d+(:\d+)?`)

// identity is what stays of a finding when lines move.
func identity(f finding.Finding, file string) string {
	object := ""
	if f.Object != nil {
		object = f.Object.String()
	}
	return fmt.Sprintf("%q", []string{f.Rule, file, object, f.Field, quotedPosition.ReplaceAllString(f.Message, "$1")})
}

func particulars(f finding.Finding) string {
	place := ""
	if f.Source != nil {
		place = position(f.Source.File, f.Source.Line)
	}
	return fmt.Sprintf("%q", []string{string(f.Severity), f.Message, place})
}

func withSeverity(groups []*group, severity finding.Severity) []*group {
	return slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.Severity != severity })
}

// shown leaves the notes out of a report that is not verbose.
func (r Report) shown(groups []*group) []*group {
	return slices.DeleteFunc(slices.Clone(groups), func(g *group) bool {
		return g.Severity == finding.Note && !r.Verbose
	})
}
