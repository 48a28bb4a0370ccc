// Package report writes results for people and for CI systems. Any text in a result may come from a chart
// that nobody has reviewed, so each format keeps it from becoming a command or markup.
package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// Report is everything that a format may show.
type Report struct {
	Results []finding.Result
	Rules   []finding.Rule
	// Version is chartcheck's own.
	Version string
	// RepoRoot is absolute, or empty outside a repository.
	RepoRoot string
	// WorkDir is absolute. The paths in Results are relative to it.
	WorkDir string
	// Color applies to the text formats only.
	Color bool
	// Verbose adds the notes and the details.
	Verbose bool
	// OfReleases says that the results are those of a list of releases.
	OfReleases bool
	// OfCharts says that they are those of a repository's charts.
	OfCharts bool
}

// Formats lists the names that Write takes.
func Formats() []string {
	return []string{"text", "json", "github", "markdown", "sarif", "junit", "gitlab", "yaml"}
}

// Write writes the report in one of Formats.
func Write(w io.Writer, format string, r Report) error {
	switch format {
	case "text":
		return emit(w, textReport(digestOf(r), progression{}))
	case "json":
		return emitJSON(w, jsonReportOf(r), "  ")
	case "yaml":
		return emitYAML(w, jsonReportOf(r))
	case "github":
		return emit(w, githubReport(locatedDigestOf(r)))
	case "markdown":
		return emit(w, markdownReport(digestOf(r)))
	case "sarif":
		return emitJSON(w, sarifReport(locatedDigestOf(r)), "  ")
	case "junit":
		return emitXML(w, junitReport(r))
	case "gitlab":
		return emitJSON(w, gitlabReport(locatedDigestOf(r)), "  ")
	}
	return fmt.Errorf("unknown report format %q: use one of %s", format, strings.Join(Formats(), ", "))
}

// signature matches what each format always has. GitHub's may be empty.
var signature = regexp.MustCompile(`(?m)\A\s*(?:\[\]\s*)?\z|^(?:PASS|FAIL|UNCHECKED|NOTHING TO CHECK): |` +
	`\A\{\s*"version": ?1,\s*"results":|\Aresults:.*(?s:.*)^version: 1$|\A## chartcheck: |\A::.*title=chartcheck|` +
	`"(?:name|check_name)": "chartcheck["/]|<testsuites name="chartcheck"`)

// IsReport reports whether a file's content is that of a report, or nothing.
func IsReport(content []byte) bool {
	return signature.Match(content)
}

func emit(w io.Writer, text string) error {
	if _, err := io.WriteString(w, text); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
