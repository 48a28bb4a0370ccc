package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/e2e/parity"
	"github.com/chartcheck/chartcheck/internal/finding"
)

// report is the outcome of the last dryrun, preflight, ci or plan.
type report struct {
	Results []finding.Result `json:"results"`
	file    string
	status  int
	// unclaimed are the findings that no error, warning or note command has matched, by Helm major.
	// Those of preflight are under 0.
	unclaimed map[int][]finding.Finding
}

// dryrun ARG... is judged under both Helm majors, unless it names one, and then held against Helm.
func (s *scenario) dryrun(args []string) {
	terms := s.next
	s.next = parityTerms{}
	s.judge("dryrun", args)
	if s.pool != nil {
		s.checkParity(args, terms)
	}
}

// judge runs dryrun, preflight, ci or plan with the arguments. The text is the standard output,
// and the JSON goes to $REPORT. Follow it with the findings to expect, and then with verdict.
func (s *scenario) judge(command string, args []string) {
	s.report = s.runForReport(command, args)
	s.Setenv("REPORT", s.report.file)
	if s.server.binary == "" {
		s.checkGolden(command, args)
	}
}

func (s *scenario) runForReport(command string, args []string) *report {
	r := &report{file: filepath.Join(s.t.TempDir(), "report.json"), unclaimed: map[int][]finding.Finding{}}
	line := append([]string{command, "--report", "json=" + r.file}, args...)
	if command == "dryrun" {
		line = append(line, "--diff")
		if !slices.Contains(args, "--helm-version") {
			line = append(line, "--helm-version", "3,4")
		}
	}
	r.status = s.run(line)
	s.Check(json.Unmarshal([]byte(s.ReadFile(r.file)), r))
	for _, result := range r.Results {
		major := parity.Major(result)
		r.unclaimed[major] = append(r.unclaimed[major], result.Findings...)
	}
	return r
}

func (r *report) majors() []int {
	return slices.Sorted(maps.Keys(r.unclaimed))
}

// expect is "error|warning|note RULE CONDITION...", which claims one finding of each Helm major that
// ran. A condition is:
//
//	Kind/name     the object
//	.spec.size    the field
//	@mark         the source line, which ends in the comment "# @mark"
//	file:line     the source line by its number; the file may be the end of a path
//	~regexp       something in the message, hint, schema or detail
//	helm=4        only that major has the finding, and the report says so
func (s *scenario) expect(severity finding.Severity, args []string) {
	for _, major := range narrow(s.report.majors(), args) {
		unclaimed := s.report.unclaimed[major]
		index := slices.IndexFunc(unclaimed, func(f finding.Finding) bool {
			return f.Severity == severity && f.Rule == args[0] &&
				!slices.ContainsFunc(args[1:], func(condition string) bool { return !s.meets(f, condition) })
		})
		if index < 0 {
			others := func(f finding.Finding) bool { return f.Rule != args[0] }
			sameRule := slices.DeleteFunc(slices.Clone(unclaimed), others)
			s.Fatalf("no such finding with Helm %d; the rule has:%s", major, describe(sameRule))
		}
		s.report.unclaimed[major] = slices.Delete(unclaimed, index, index+1)
	}
}

// narrow returns the one major that a word "helm=N" names, or else all.
func narrow(all []int, words []string) []int {
	for _, major := range []int{3, 4} {
		if slices.Contains(words, fmt.Sprintf("helm=%d", major)) {
			return []int{major}
		}
	}
	return all
}

func (s *scenario) meets(f finding.Finding, condition string) bool {
	switch {
	case strings.HasPrefix(condition, "~"):
		return s.matches(condition[1:], strings.Join([]string{f.Message, f.Hint, f.Schema, f.Detail}, "\n"))
	case strings.HasPrefix(condition, "."):
		return f.Field == condition[1:]
	case strings.HasPrefix(condition, "@"):
		return strings.HasSuffix(s.sourceLine(f.Source), "# "+condition)
	case strings.HasPrefix(condition, "helm="):
		return "helm="+f.OnlyHelm == condition
	case strings.Contains(condition, ":"):
		return f.Source != nil && strings.HasSuffix(fmt.Sprintf("/%s:%d", f.Source.File, f.Source.Line), "/"+condition)
	}
	return f.Object != nil && f.Object.Kind+"/"+f.Object.Name == condition
}

func (s *scenario) matches(pattern, text string) bool {
	matched, err := regexp.MatchString(pattern, text)
	s.Check(err)
	return matched
}

func (s *scenario) sourceLine(source *finding.Source) string {
	if source == nil || source.Line == 0 {
		return ""
	}
	content, err := os.ReadFile(s.MkAbs(source.File))
	if lines := strings.Split(string(content), "\n"); err == nil && source.Line <= len(lines) {
		return lines[source.Line-1]
	}
	return ""
}

func describe(findings []finding.Finding) (text string) {
	for _, f := range findings {
		text += fmt.Sprintf("\n\t%s %s .%s", f.Severity, f.Rule, f.Field)
		if f.Source != nil {
			text += fmt.Sprintf(" %s:%d", f.Source.File, f.Source.Line)
		}
		text += " | " + f.Message
	}
	return text
}

// verdict pass|fail checks each major's verdict, the exit status, and that every error and warning
// has been claimed. Two words are for Helm 3 and Helm 4.
func (s *scenario) verdict(args []string) {
	for i, major := range s.report.majors() {
		isNote := func(f finding.Finding) bool { return f.Severity == finding.Note }
		if extra := slices.DeleteFunc(s.report.unclaimed[major], isNote); len(extra) > 0 {
			s.Fatalf("unexpected findings with Helm %d:%s", major, describe(extra))
		}
		got := finding.Pass
		for _, result := range s.report.Results {
			if parity.Major(result) == major && result.Verdict != finding.Pass && result.Verdict != finding.Skipped {
				got = result.Verdict
			}
		}
		if want := args[min(i, len(args)-1)]; string(got) != want {
			s.Fatalf("the verdict with Helm %d is %s, want %s", major, got, want)
		}
	}
	want := 0
	if slices.Contains(args, "fail") {
		want = 1
	}
	if s.report.status != want {
		s.Fatalf("exit status %d, want %d", s.report.status, want)
	}
}

// results REGEXP... matches each major's results in turn, as "CHART [VALUES] ACTION VERDICT", or those
// of a plan as "RELEASE ACTION VERDICT".
func (s *scenario) results(args []string) {
	for _, major := range s.report.majors() {
		var got []string
		for _, r := range s.report.Results {
			if parity.Major(r) == major && r.Entry != nil {
				got = append(got, fmt.Sprintf("%s %s %s", r.Release, r.Action, r.Verdict))
			} else if parity.Major(r) == major {
				got = append(got, fmt.Sprintf("%s %s %s %s", r.Chart, r.Values, r.Action, r.Verdict))
			}
		}
		if !slices.EqualFunc(args, got, s.matches) {
			s.Fatalf("the results with Helm %d are:\n\t%s", major, strings.Join(got, "\n\t"))
		}
	}
}

// json FILE PATH REGEXP matches the whole of the value at a dotted path. A value that is left out
// reads as "absent", and the step "length" gives a list's length.
func (s *scenario) json(args []string) {
	if len(args) != 3 {
		s.Fatalf("usage: json FILE PATH REGEXP")
	}
	var value any
	s.Check(json.Unmarshal([]byte(s.ReadFile(args[0])), &value))
	for step := range strings.SplitSeq(args[1], ".") {
		object, _ := value.(map[string]any)
		list, isList := value.([]any)
		value = object[step]
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else if isList && step == "length" {
			value = len(list)
		}
	}
	if value == nil {
		value = "absent"
	}
	if !s.matches("(?s)^(?:"+args[2]+")$", fmt.Sprint(value)) {
		s.Fatalf("%s is %v", args[1], value)
	}
}
