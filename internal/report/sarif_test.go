package report

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func parseSARIF(t *testing.T, r Report) *sarif.Run {
	t.Helper()
	log, err := sarif.FromString(written(t, "sarif", r))
	if err != nil {
		t.Fatal(err)
	}
	// The library validates its own re-encoding, where optional properties that were absent are empty.
	run := log.Runs[0]
	run.Language, run.Tool.Driver.Language, run.NewlineSequences = "en-US", "en-US", []string{"\n"}
	if err := log.Validate(); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestSARIF(t *testing.T) {
	r := matrixReport(t)
	r.Results[0].Findings = append(r.Results[0].Findings, bare(finding.Note, "undocumented", "not called"))
	run := parseSARIF(t, r)
	if len(run.Results) != 2 {
		t.Fatalf("got %d results", len(run.Results))
	}
	for _, result := range run.Results {
		expect(t, *run.Tool.Driver.Rules[result.RuleIndex].ID, *result.RuleID)
	}
	place := run.Results[0].Locations[0].PhysicalLocation
	expect(t, *place.ArtifactLocation.URI, "deploy/chart/templates/widget.yaml")
	expect(t, []int{*place.Region.StartLine, *place.Region.StartColumn, *place.Region.EndColumn}, []int{6, 9, 34})
	expectContains(t, *run.Results[0].Message.Text, "must be an integer", "with a.yaml", "with b.yaml")
	expect(t, []string{run.Results[0].Level, run.Results[1].Level}, []string{"error", "note"})
	expect(t, *run.Invocations[0].ExecutionSuccessful, true)
}

func TestSARIFLocatesTheFaultsOfARemoteChart(t *testing.T) {
	remote := resultWith(bare(finding.Error, "invalid-object", "refused"))
	remote.Chart = "oci://example.com/app"
	r := reportOf(t, remote)
	uri := func() string { return *parseSARIF(t, r).Results[0].Locations[0].PhysicalLocation.ArtifactLocation.URI }
	expect(t, uri(), ".")
	expect(t, os.WriteFile(filepath.Join(r.RepoRoot, "prod.yaml"), nil, 0o644), nil)
	r.Results[0].Values = []string{"../prod.yaml"}
	expect(t, uri(), "prod.yaml")
}

func TestSARIFUnchecked(t *testing.T) {
	run := parseSARIF(t, reportOf(t, uncheckedResult()))
	expect(t, len(run.Results), 0)
	expect(t, *run.Invocations[0].ExecutionSuccessful, false)
	expectContains(t, *run.Invocations[0].ToolExecutionNotifications[0].Message.Text, "the server did not start")
}

func TestSARIFKeepsTextAsText(t *testing.T) {
	result := parseSARIF(t, hostileReport(t)).Results[0]
	expectContains(t, *result.Message.Text, `\[link\](http://example.com) {{0}}`)
	uri, err := url.Parse(*result.Locations[0].PhysicalLocation.ArtifactLocation.URI)
	if err != nil {
		t.Fatal(err)
	}
	expectContains(t, uri.Path, "deploy/a,b:x\n", "@someone #12")
}
