package report

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type gitlabIssue struct {
	Description string         `json:"description"`
	CheckName   string         `json:"check_name"`
	Fingerprint string         `json:"fingerprint"`
	Severity    string         `json:"severity"`
	Location    gitlabLocation `json:"location"`
}

type gitlabLocation struct {
	Path  string `json:"path"`
	Lines struct {
		Begin int `json:"begin"`
	} `json:"lines"`
}

func gitlabReport(r Report) []gitlabIssue {
	issues := []gitlabIssue{}
	// The format cannot say that the tool failed, and an empty list would read as a pass.
	namesakes := fingerprints{}
	for _, result := range r.unchecked() {
		title := uncheckedTitle(result)
		issues = append(issues, gitlabIssue{
			Description: oneLine(title) + ": " + gitlabLine(lines(uncheckedCause(result))),
			CheckName:   "chartcheck/unchecked",
			Fingerprint: namesakes.next(strconv.Quote(title)),
			Severity:    "info",
			Location:    gitlabLocationOf(r.locate(result, nil)),
		})
	}
	writer := r.factWriter()
	for _, g := range r.locatedGroups() {
		at := r.locateGroup(g)
		issues = append(issues, gitlabIssue{
			Description: gitlabLine(writer.message(r.withRepoPaths(g), at)),
			CheckName:   "chartcheck/" + g.Rule,
			Fingerprint: g.fingerprint,
			Severity:    gitlabSeverity(g.Severity),
			Location:    gitlabLocationOf(at),
		})
	}
	return issues
}

// gitlabLine joins lines, because GitLab shows a description as one line of plain text.
func gitlabLine(message []string) string {
	var parts []string
	for _, line := range message {
		if line = strings.TrimSpace(line); line != "" {
			parts = append(parts, line)
		}
	}
	return strings.Join(parts, "; ")
}

func gitlabSeverity(severity finding.Severity) string {
	switch severity {
	case finding.Error:
		return "critical"
	case finding.Warning:
		return "minor"
	}
	return "info"
}

// gitlabLocationOf invents what is missing, since GitLab requires a path and a line.
func gitlabLocationOf(at location) gitlabLocation {
	l := gitlabLocation{Path: cmp.Or(at.path, ".")}
	l.Lines.Begin = max(1, at.line)
	return l
}
