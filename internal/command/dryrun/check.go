package dryrun

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

// Check rehearses the request with each Helm major, and judges the results. They mean nothing once ctx has ended.
func (s *Settings) Check(ctx context.Context, runner worker.Runner, request rehearsal.Request) []finding.Result {
	var results []finding.Result
	for _, major := range s.Helm {
		if ctx.Err() != nil {
			return nil
		}
		attempt := request
		attempt.Helm = major
		if request.FixDir != "" && len(s.Helm) > 1 {
			attempt.FixDir = filepath.Join(request.FixDir, "helm"+strconv.Itoa(major))
		}
		result := runner.Run(ctx, attempt)
		result.Helm = cmp.Or(result.Helm, strconv.Itoa(major))
		s.Judge(cmp.Or(request.Chart.Shown, request.Chart.Source.Ref), &result)
		results = append(results, result)
	}
	if len(results) == 2 && results[0].Error == "" && results[1].Error == "" {
		markOwn(results[0].Findings, results[1].Findings, s.Helm[0])
		markOwn(results[1].Findings, results[0].Findings, s.Helm[1])
	}
	return results
}

// Judge takes out the ignored findings and sets the verdict.
func (s *Settings) Judge(chartDir string, result *finding.Result) {
	found := len(result.Findings)
	result.Findings = slices.DeleteFunc(result.Findings, func(f finding.Finding) bool {
		return slices.Contains(s.Ignore, f.Rule) || s.Config.Ignores(chartDir, f)
	})
	result.Ignored += found - len(result.Findings)
	result.Judge(s.Strict)
}

// fault leaves out the message, which the two majors may word differently.
type fault struct {
	severity    finding.Severity
	rule, field string
	object      finding.Object
}

func faultOf(f finding.Finding) fault {
	identity := fault{severity: f.Severity, rule: f.Rule, field: f.Field}
	if f.Object != nil {
		identity.object = *f.Object
	}
	return identity
}

func markOwn(findings, others []finding.Finding, major int) {
	shared := map[fault]bool{}
	for _, f := range others {
		shared[faultOf(f)] = true
	}
	for i, f := range findings {
		if !shared[faultOf(f)] {
			findings[i].OnlyHelm = strconv.Itoa(major)
		}
	}
}
