package report

import (
	"encoding/json"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type codeQualityIssue struct {
	Description, Fingerprint, Severity string
	CheckName                          string `json:"check_name"`
	Location                           struct {
		Path  string
		Lines struct{ Begin int }
	}
}

func parseGitLab(t *testing.T, r Report, count int) []codeQualityIssue {
	t.Helper()
	var issues []codeQualityIssue
	err := json.Unmarshal([]byte(written(t, "gitlab", r)), &issues)
	if err != nil || issues == nil || len(issues) != count {
		t.Fatalf("got %+v, %v; want %d issues", issues, err, count)
	}
	return issues
}

func TestGitLab(t *testing.T) {
	issue := parseGitLab(t, matrixReport(t), 1)[0]
	expect(t, []string{issue.CheckName, issue.Severity, position(issue.Location.Path, issue.Location.Lines.Begin)},
		[]string{"chartcheck/invalid-object", "critical", "deploy/chart/templates/widget.yaml:6"})
	expectContains(t, issue.Description, "must be an integer", "with a.yaml", "with b.yaml")

	parseGitLab(t, reportOf(t, resultWith()), 0)
	unchecked := parseGitLab(t, reportOf(t, uncheckedResult()), 1)[0]
	expect(t, unchecked.Description, "chartcheck could not check ./chart: the server did not start; try --debug")
}

func TestFingerprintsAreUniqueAndSurviveMovedLines(t *testing.T) {
	fingerprints := func(shift int) []string {
		first, twin, other := sizeError(), sizeError(), sizeError()
		first.Source.Line += shift
		twin.Source.Line += shift + 10
		other.Object.Name = "second"
		unplaced := bare(finding.Error, "render", "no place")
		elsewhere := resultWith(unplaced)
		elsewhere.Chart = "other"
		var found []string
		for _, issue := range parseGitLab(t, reportOf(t, resultWith(first, twin, other, unplaced), elsewhere), 5) {
			found = append(found, issue.Fingerprint)
		}
		return found
	}
	expect(t, fingerprints(3), fingerprints(0))
	distinct := map[string]bool{}
	for _, fingerprint := range fingerprints(0) {
		distinct[fingerprint] = true
	}
	expect(t, len(distinct), 5)
}
