package report

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitCase struct {
	ClassName string `xml:"classname,attr"`
	Name      string `xml:"name,attr"`
	File      string `xml:"file,attr,omitempty"`
	// Failure is the chart's fault, and Error is chartcheck's.
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junitReport makes a suite of each chart and a test case of each result.
func junitReport(r Report) junitSuites {
	var cases []junitCase
	namesakes := map[string]int{}
	for i := range r.Results {
		alone := r
		alone.Results = r.Results[i : i+1]
		testCase := junitCaseOf(digestOf(alone))
		// GitLab drops a test case whose name it has seen.
		namesakes[testCase.Name]++
		if count := namesakes[testCase.Name]; count > 1 {
			testCase.Name += fmt.Sprintf(" #%d", count)
		}
		cases = append(cases, testCase)
	}
	report := junitSuites{Name: "chartcheck", junitCounts: countCases(cases)}
	for _, suite := range lists.GroupBy(cases, func(c junitCase) string { return c.ClassName }) {
		report.Suites = append(report.Suites, junitSuite{suite[0].ClassName, countCases(suite), suite})
	}
	return report
}

// junitCaseOf takes the digest of one result.
func junitCaseOf(d digest) junitCase {
	var p printer
	result := d.results[0]
	p.line(oneLine(headline(result)))
	for _, g := range d.shown() {
		p.finding(d, d.withRepoPaths(g), false)
	}
	testCase := junitCase{
		ClassName: oneLine(subject(result)),
		Name:      oneLine(label(result)),
		File:      oneLine(d.locate(result, nil).path),
	}
	switch verdictOf(result) {
	case finding.Pass:
		testCase.Output = p.String()
	case finding.Skipped:
		testCase.Skipped = &junitProblem{Message: oneLine(result.Reason), Text: p.String()}
	case finding.Fail:
		testCase.Failure = &junitProblem{Message: d.summary().reason, Text: p.String()}
	default:
		p.unchecked(result)
		testCase.Error = &junitProblem{Message: oneLine(uncheckedTitle(result)), Text: p.String()}
	}
	return testCase
}

func countCases(cases []junitCase) junitCounts {
	return junitCounts{
		Tests:    len(cases),
		Failures: len(lists.Filter(cases, func(c junitCase) bool { return c.Failure != nil })),
		Errors:   len(lists.Filter(cases, func(c junitCase) bool { return c.Error != nil })),
	}
}

func emitXML(w io.Writer, document junitSuites) error {
	encoded, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	return emit(w, xml.Header+string(encoded)+"\n")
}
