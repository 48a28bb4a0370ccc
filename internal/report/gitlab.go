package report

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type gitlabIssue struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

var gitlabSeverities = map[finding.Severity]string{
	finding.Error: "critical", finding.Warning: "minor", finding.Note: "info",
}

func gitlabReport(d digest) []gitlabIssue {
	issues := []gitlabIssue{}
	add := func(check, severity, fingerprint, description string, at location) {
		issue := gitlabIssue{
			Description: description, CheckName: "chartcheck/" + check, Fingerprint: fingerprint, Severity: severity,
		}
		// GitLab requires a path and a line.
		issue.Location.Path, issue.Location.Lines.Begin = cmp.Or(at.path, "."), max(1, at.line)
		issues = append(issues, issue)
	}
	// The format cannot say that the tool failed, and an empty list would read as a pass.
	namesakes := fingerprints{}
	for _, result := range d.unchecked {
		title := uncheckedTitle(result)
		description := oneLine(title) + ": " + gitlabLine(lines(uncheckedCause(result)))
		add("unchecked", "info", namesakes.next(strconv.Quote(title)), description, d.locate(result, nil))
	}
	for _, g := range d.groups {
		at, message := d.annotate(g)
		add(g.Rule, gitlabSeverities[g.Severity], g.fingerprint, gitlabLine(message), at)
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
