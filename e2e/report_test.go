package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// report is the outcome of the last dryrun, preflight or ci.
type report struct {
	Results []finding.Result `json:"results"`
	status  int
	// unclaimed are the findings that no error, warning or note command has matched.
	unclaimed []finding.Finding
}

// judge runs "dryrun ARG...", "preflight ARG..." or "ci ARG...". The text is the standard output,
// and the JSON goes to $REPORT. Follow it with the findings to expect, and then with verdict.
func (s *scenario) judge(command string, args []string) {
	file := filepath.Join(s.t.TempDir(), "report.json")
	s.Setenv("REPORT", file)
	s.report = &report{}
	s.report.status = s.run(append([]string{command, "--report", "json=" + file}, args...))
	s.Check(json.Unmarshal([]byte(s.ReadFile(file)), s.report))
	for _, result := range s.report.Results {
		s.report.unclaimed = append(s.report.unclaimed, result.Findings...)
	}
}

// expect is "error|warning|note RULE CONDITION...", which claims one finding. A condition is:
//
//	Kind/name     the object
//	.spec.size    the field
//	@mark         the source line, which ends in the comment "# @mark"
//	file:line     the source line by its number; the file may be the end of a path
//	~regexp       something in the message, hint, schema or detail
//	helm=4        only that major has the finding
func (s *scenario) expect(severity finding.Severity, args []string) {
	index := slices.IndexFunc(s.report.unclaimed, func(f finding.Finding) bool {
		return f.Severity == severity && f.Rule == args[0] &&
			!slices.ContainsFunc(args[1:], func(condition string) bool { return !s.meets(f, condition) })
	})
	if index < 0 {
		sameRule := slices.DeleteFunc(slices.Clone(s.report.unclaimed), func(f finding.Finding) bool { return f.Rule != args[0] })
		s.Fatalf("no such finding; the rule has:%s", describe(sameRule))
	}
	s.report.unclaimed = slices.Delete(s.report.unclaimed, index, index+1)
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

// verdict pass|fail checks the exit status, and that every error and warning has been claimed.
func (s *scenario) verdict(args []string) {
	extra := slices.DeleteFunc(s.report.unclaimed, func(f finding.Finding) bool { return f.Severity == finding.Note })
	if len(extra) > 0 {
		s.Fatalf("unexpected findings:%s", describe(extra))
	}
	if want := slices.Index([]string{"pass", "fail"}, args[0]); s.report.status != want {
		s.Fatalf("exit status %d, want %d", s.report.status, want)
	}
}

// results REGEXP... matches each result in turn, as "CHART [VALUES] ACTION VERDICT".
func (s *scenario) results(args []string) {
	var got []string
	for _, r := range s.report.Results {
		got = append(got, fmt.Sprintf("%s %s %s %s", r.Chart, r.Values, r.Action, r.Verdict))
	}
	if !slices.EqualFunc(args, got, s.matches) {
		s.Fatalf("the results are:\n\t%s", strings.Join(got, "\n\t"))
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
