package report

import (
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func watched(t *testing.T, previous []finding.Result, current finding.Result) string {
	return Watch(previous, reportOf(t, current))
}

func TestWatchMarksNewAndFixed(t *testing.T) {
	before := resultWith(sizeError(), bare(finding.Error, "render", "at a.yaml:3:1: bad"))
	now := resultWith(bare(finding.Error, "render", "at a.yaml:7:1: bad"), bare(finding.Warning, "deprecated", "old"))
	expect(t, watched(t, []finding.Result{before}, now), installHeadline+`

error[render]: at a.yaml:7:1: bad

new warning[deprecated]: old

fixed error[invalid-object]: Widget demo/first: spec.size must be an integer, not a string

FAIL: 1 error, 1 warning; 12 objects checked
`)
	expect(t, watched(t, nil, now), written(t, "text", reportOf(t, now)))
}

func TestWatchDoesNotCallTheUnseenFixed(t *testing.T) {
	unrendered := resultWith(bare(finding.Error, "render", "parse error"))
	unrendered.Objects = 0
	for _, now := range []finding.Result{unrendered, uncheckedResult()} {
		if text := watched(t, []finding.Result{resultWith(sizeError())}, now); strings.Contains(text, "fixed") {
			t.Errorf("got:\n%s", text)
		}
	}
}
