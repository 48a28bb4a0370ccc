package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/e2e/parity"
	"github.com/chartcheck/chartcheck/internal/finding"
)

// parityTerms are what a script says about one dryrun.
type parityTerms struct {
	implied []string
	// excused has the pattern of the disparity that each major must show.
	excused map[int]string
}

// disparity [helm=N] REGEXP REASON says that the next dryrun differs from Helm, how, and why.
// The script fails if it does not.
func (s *scenario) disparity(args []string) {
	majors := narrow([]int{3, 4}, args[:1])
	if len(majors) == 1 {
		args = args[1:]
	}
	if len(args) != 2 {
		s.Fatalf("usage: disparity [helm=N] REGEXP REASON")
	}
	if s.next.excused == nil {
		s.next.excused = map[int]string{}
	}
	for _, major := range majors {
		s.next.excused[major] = args[0]
	}
}

// implied FLAG... gives Helm what the next dryrun takes from chartcheck.yaml or standard input.
func (s *scenario) implied(args []string) {
	s.next.implied = args
}

func (s *scenario) helmCommand(args []string) parity.Command {
	command, err := parity.Parse(args, s.MkAbs("."), s.t.TempDir())
	s.Check(err)
	command.Driver = s.Getenv("HELM_DRIVER")
	return command
}

func (s *scenario) checkParity(args []string, terms parityTerms) {
	args = slices.Concat(args, terms.implied)
	results := s.report.Results
	if slices.ContainsFunc(results, func(r finding.Result) bool { return r.Ignored > 0 }) {
		results = s.withNothingIgnored(args)
	}
	command := s.helmCommand(args)
	var cluster *parity.Cluster
	if s.target != nil {
		cluster, command.User = s.target.Cluster, s.target.user
	}
	disparities, err := s.pool.Compare(s.t.Context(), cluster, command, results)
	s.Check(err)
	var faults []string
	for i, disparity := range disparities {
		major := parity.Major(results[i])
		switch pattern, isExcused := terms.excused[major]; {
		case disparity == "" && isExcused:
			faults = append(faults, fmt.Sprintf("Helm %d agrees, and needs no disparity line", major))
		case disparity == "":
			s.Logf("parity with Helm %d: %d errors", major, results[i].Count(finding.Error))
		case isExcused && s.matches(pattern, disparity):
			s.Logf("excused disparity with Helm %d: %s", major, disparity)
		default:
			faults = append(faults, fmt.Sprintf("no parity with Helm %d: %s", major, disparity))
		}
	}
	if len(faults) > 0 {
		s.Fatalf("%s", strings.Join(faults, "\n"))
	}
}

// withNothingIgnored repeats a dryrun, since Helm does not ignore what the user does.
func (s *scenario) withNothingIgnored(args []string) []finding.Result {
	for i := slices.Index(args, "--ignore"); i >= 0; i = slices.Index(args, "--ignore") {
		args = slices.Concat(args[:i], args[i+2:])
	}
	empty := filepath.Join(s.t.TempDir(), "chartcheck.yaml")
	s.Check(os.WriteFile(empty, []byte("version: 1\n"), 0o644))
	// The script's next lines must still see the first run's output.
	stdout, stderr := s.ReadFile("stdout"), s.ReadFile("stderr")
	results := s.runForReport("dryrun", slices.Concat(args, []string{"--config", empty})).Results
	_, _ = fmt.Fprint(s.Stdout(), stdout)
	_, _ = fmt.Fprint(s.Stderr(), stderr)
	return results
}
