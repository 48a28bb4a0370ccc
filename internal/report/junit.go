package report

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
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
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junitReport makes a suite of each chart and a test case of each result.
func junitReport(r Report) junitSuites {
	report := junitSuites{Name: "chartcheck"}
	suites := map[string]*junitSuite{}
	namesakes := map[string]int{}
	for _, result := range r.results() {
		testCase := junitCaseOf(r, result)
		// GitLab drops a test case whose name it has seen.
		namesakes[testCase.Name]++
		if count := namesakes[testCase.Name]; count > 1 {
			testCase.Name += fmt.Sprintf(" #%d", count)
		}
		suite := suites[testCase.ClassName]
		if suite == nil {
			suite = &junitSuite{Name: testCase.ClassName}
			suites[suite.Name] = suite
			report.Suites = append(report.Suites, suite)
		}
		suite.Cases = append(suite.Cases, testCase)
		suite.count(testCase)
		report.count(testCase)
	}
	return report
}

func junitCaseOf(r Report, result *finding.Result) junitCase {
	var p printer
	p.line(oneLine(scenario{result}.headline()))
	groups := groupsOf([]*finding.Result{result})
	for _, g := range r.shown(groups) {
		p.finding(r.withRepoPaths(g), factWriter{verbose: r.Verbose}, false)
	}
	testCase := junitCase{
		ClassName: oneLine(subject(result)),
		Name:      oneLine(label(result)),
		File:      oneLine(r.locate(result, nil).path),
	}
	switch verdictOf(result) {
	case finding.Pass:
		testCase.Output = p.String()
	case finding.Fail:
		testCase.Failure = &junitProblem{Message: summarize([]*finding.Result{result}, groups).reason, Text: p.String()}
	default:
		p.unchecked(result)
		testCase.Error = &junitProblem{Message: oneLine(uncheckedTitle(result)), Text: p.String()}
	}
	return testCase
}

func (c *junitCounts) count(testCase junitCase) {
	c.Tests++
	if testCase.Failure != nil {
		c.Failures++
	}
	if testCase.Error != nil {
		c.Errors++
	}
}

func emitXML(w io.Writer, document junitSuites) error {
	encoded, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	return emit(w, xml.Header+string(encoded)+"\n")
}
