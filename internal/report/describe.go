package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// The phrases in this file hold a result's text unescaped; each format escapes them in its own way.

// scenario is the results that differ only in the Helm that ran.
type scenario = []*finding.Result

func scenariosOf(results []*finding.Result) []scenario {
	return lists.GroupBy(results, func(result *finding.Result) [4]string {
		return [4]string{result.Kind, result.Release, result.Namespace, setting(result)}
	})
}

// headline says in full what a scenario rehearsed, and what judged it.
func headline(s ...*finding.Result) string {
	result := s[0]
	chart := result.Chart + prefixed(" with ", strings.Join(result.Values, ", "))
	if result.From != "" {
		chart = "from " + result.From + " to " + chart
	}
	subject := prefixed(" of ", chart)
	if result.Release != "" {
		subject = " of release " + result.Release + bracketed(chart)
	}
	return cmp.Or(result.Action, "check") + subject +
		prefixed(" in namespace ", result.Namespace) +
		prefixed(" on ", result.Target) +
		prefixed(", Kubernetes ", result.Server.Version+bracketed(result.Server.Source)) +
		prefixed(", Helm ", helms(s, func(version string) string { return version }))
}

// label tells a scenario, or one result, from the others of a matrix.
func label(s ...*finding.Result) string {
	return setting(s[0]) + prefixed(", Helm ", helms(s, major))
}

func helms(s scenario, form func(version string) string) string {
	var versions []string
	for _, result := range s {
		if version := form(result.Helm); version != "" && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return strings.Join(versions, " and ")
}

func major(version string) string {
	number, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	return number
}

func setting(result *finding.Result) string {
	if result.Entry != nil {
		return subject(result) + prefixed(" on ", target(result))
	}
	return subject(result) +
		prefixed(" with ", strings.Join(result.Values, ", ")) +
		prefixed(" upgraded from ", result.From) +
		prefixed(" on ", target(result))
}

// subject is the chart, or for a list and a preflight the release.
func subject(result *finding.Result) string {
	switch {
	case result.Chart != "" && result.Entry == nil:
		return result.Chart
	case result.Release != "":
		return finding.Object{
			Kind: cmp.Or(result.Kind, "release"), Namespace: result.Namespace, Name: result.Release,
		}.String()
	}
	return cmp.Or(result.Action, "check")
}

func target(result *finding.Result) string {
	return strings.TrimSpace(result.Target + bracketed(result.Server.Version))
}

// verdictOf takes nothing for a pass that was not judged one.
func verdictOf(result *finding.Result) finding.Verdict {
	reached := []finding.Verdict{finding.Pass, finding.Fail, finding.Skipped}
	if result.Error == "" && slices.Contains(reached, result.Verdict) {
		return result.Verdict
	}
	return finding.Unchecked
}

func uncheckedTitle(result *finding.Result) string {
	return "chartcheck could not check " + label(result)
}

func andOthers(results []*finding.Result) string {
	if len(results) == 1 {
		return ""
	}
	return fmt.Sprintf(", or %d more", len(results)-1)
}

func uncheckedCause(result *finding.Result) string {
	return cmp.Or(result.Error, "no verdict was reached")
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func position(file string, line int) string {
	if line <= 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}
