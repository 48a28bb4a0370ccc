package report

import (
	"encoding/xml"
	"testing"
)

type parsedJUnit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		File    string `xml:"file,attr"`
		Failure string `xml:"failure"`
		Error   string `xml:"error"`
	} `xml:"testsuite>testcase"`
}

func parseJUnit(t *testing.T, r Report) parsedJUnit {
	t.Helper()
	var parsed parsedJUnit
	err := xml.Unmarshal([]byte(written(t, "junit", r)), &parsed)
	if err != nil || len(parsed.Cases) != len(r.Results) {
		t.Fatalf("got %d test cases, %v", len(parsed.Cases), err)
	}
	return parsed
}

func TestJUnit(t *testing.T) {
	parsed := parseJUnit(t, reportOf(t, resultWith(), resultWith(sizeError()), uncheckedResult()))
	expect(t, []int{parsed.Tests, parsed.Failures, parsed.Errors}, []int{3, 1, 1})
	passed, failed, unchecked := parsed.Cases[0], parsed.Cases[1], parsed.Cases[2]
	expect(t, passed.Failure+passed.Error+failed.Error+unchecked.Failure, "")
	expect(t, failed.Name, passed.Name+" #2")
	expect(t, failed.File, "deploy/chart/Chart.yaml")
	expectContains(t, failed.Failure, "must be an integer", "deploy/chart/templates/widget.yaml:6")
	expectContains(t, unchecked.Error, "the server did not start")
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	expectContains(t, parseJUnit(t, hostileReport(t)).Cases[0].Failure, "<img src=x> ]]>", `\x1b[2J`)
}
