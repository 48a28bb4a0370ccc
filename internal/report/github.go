package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// annotationsPerLevel is how many errors, and how many warnings, GitHub shows for one step.
const annotationsPerLevel = 10

func githubReport(d digest) string {
	var b strings.Builder
	for _, result := range d.unchecked {
		// No file is named, so that the chart is not blamed.
		b.WriteString(annotation("error", location{}, uncheckedTitle(result), lines(uncheckedCause(result))))
	}
	errors := len(withSeverity(d.groups, finding.Error)) + len(d.unchecked)
	warnings := len(withSeverity(d.groups, finding.Warning))
	if errors > annotationsPerLevel || warnings > annotationsPerLevel {
		b.WriteString(annotation("notice", location{}, "chartcheck", []string{fmt.Sprintf(
			"GitHub shows only %d annotations of each level. The log has all %s and %s.",
			annotationsPerLevel, counted(errors, "error"), counted(warnings, "warning"))}))
	}
	for _, g := range d.shown() {
		level := string(g.Severity)
		if g.Severity == finding.Note {
			level = "notice"
		}
		at, message := d.annotate(g)
		b.WriteString(annotation(level, at, "chartcheck: "+g.Rule, message))
	}
	return b.String()
}

func annotation(level string, at location, title string, message []string) string {
	escapeProperty := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	var properties []string
	add := func(name, value string) {
		properties = append(properties, name+"="+escapeProperty.Replace(oneLine(value)))
	}
	if at.path != "" {
		add("file", at.path)
	}
	if at.line > 0 {
		add("line", strconv.Itoa(at.line))
	}
	if at.column > 0 {
		add("col", strconv.Itoa(at.column))
		add("endColumn", strconv.Itoa(at.endColumn-1)) // GitHub's is inclusive.
	}
	add("title", title)
	// The runner logs the message with its line breaks restored.
	text := strings.NewReplacer("%", "%25", "\n", "%0A").Replace(defuse(strings.Join(message, "\n")))
	return "::" + level + " " + strings.Join(properties, ",") + "::" + text + "\n"
}
