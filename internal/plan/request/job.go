package request

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/chartcheck/chartcheck/internal/plan"
)

// Job is one chart on one cluster.
type Job struct {
	Chart   plan.Chart
	Cluster plan.Cluster
	// From is deployed first, so that Chart is rehearsed as its upgrade. It may be nil.
	From *plan.Chart
	// FromMayFail rehearses an install instead, with a note, if From does not deploy.
	FromMayFail bool
	// IsUpgradedToo says that another job rehearses its upgrade, and so its rollback.
	IsUpgradedToo bool
	Siblings      plan.Siblings
	// MayBreak is the policy's.
	MayBreak string
	// NotChecked becomes a note.
	NotChecked string
}

// Chart gives a chart its values. The valueFiles come after the configured ones, and before those of the flags.
func (s *Settings) Chart(ref string, valueFiles ...string) plan.Chart {
	chart := s.Release.Chart
	chart.Source.Ref = ref
	chart.Values.Files = slices.Concat(s.Config.Chart(ref).Values, valueFiles, chart.Values.Files)
	return chart
}

// Policy is the one for a chart, or with "" for findings that are about none.
func (s *Settings) Policy(chart string) plan.Policy {
	policy := plan.Policy{Strict: s.Strict, Ignore: s.Config.Ignores(chart), Severity: s.Config.Severity}
	for _, rule := range s.Ignore {
		policy.Ignore = append(policy.Ignore, plan.Ignore{Rule: rule})
	}
	return policy
}

// Plans returns a job's plan for each Helm major.
func (s *Settings) Plans(job Job) (plans []plan.Plan) {
	configured, release := s.Config.Chart(job.Chart.Name()), s.Release
	release.Chart, job.Cluster.CRDs = job.Chart, slices.Concat(configured.CRDs, job.Cluster.CRDs)
	release.Options.Release = cmp.Or(release.Options.Release, configured.Release)
	release.Options.Namespace = cmp.Or(release.Options.Namespace, configured.Namespace, s.Namespace)
	afterwards := slices.DeleteFunc(s.Afterwards(), func(action plan.Action) bool {
		return action == plan.Rollback && job.IsUpgradedToo && job.From == nil
	})
	// The job that installs the chart has explored it.
	explore := plan.Explore{IsOn: s.Explore && !job.FromMayFail, Switches: configured.Explore}
	policy := s.Policy(job.Chart.Name())
	policy.MayBreak = job.MayBreak
	for _, release.Helm = range s.Helm {
		extras := s.Extras
		if extras.FixDir != "" && len(s.Helm) > 1 {
			extras.FixDir = filepath.Join(extras.FixDir, "helm"+strconv.Itoa(release.Helm))
		}
		plans = append(plans, plan.Plan{
			Cluster: job.Cluster, Ops: s.ops(job, release), Policy: policy,
			Limits: s.Limits, Extras: extras, Afterwards: afterwards, Siblings: job.Siblings, Explore: explore,
		})
	}
	return plans
}

// Afterwards are a plan's.
func (s *Settings) Afterwards() (actions []plan.Action) {
	if s.Rollback {
		actions = append(actions, plan.Rollback)
	}
	if s.Uninstall {
		actions = append(actions, plan.Uninstall)
	}
	return actions
}

// CRDsFirst is the prelude of --apply-crds.
func CRDsFirst(release plan.Release) plan.Op {
	return plan.Op{
		Action: plan.Apply, Role: plan.Prelude, Release: release, Method: plan.ServerSideApply, ChartCRDs: true,
	}
}

func (s *Settings) ops(job Job, release plan.Release) (ops []plan.Op) {
	if job.From != nil {
		earlier := plan.Op{Action: plan.Deploy, Role: plan.Setup, Release: release}
		if earlier.Release.Chart = *job.From; job.FromMayFail {
			earlier.Role = plan.OptionalSetup
		}
		options := &earlier.Release.Options
		// The old release has long been running, so its webhooks' Pods are up.
		options.Wait, options.WaitForJobs = true, false
		options.ReuseValues, options.ResetThenReuseValues, options.SkipCRDs = false, false, false
		ops = append(ops, earlier)
	}
	if s.ApplyCRDs {
		ops = append(ops, CRDsFirst(release))
	}
	return append(ops, plan.Op{Action: plan.Deploy, Role: plan.Checked, Release: release, NotChecked: job.NotChecked})
}
