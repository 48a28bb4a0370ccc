package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/repair"
	"github.com/chartcheck/chartcheck/internal/rehearsal/retry"
)

// rehearsal is one Run.
type rehearsal struct {
	session  *Session
	deployer *deploy.Deployer
	target   *openTarget
	assumed  assumptions
	// server is the one that judges, once it is known.
	server finding.Server
	// version is what the templates are told of it.
	version string
	// isVariant is set for one of an exploration's.
	isVariant, omitsLines bool
	// leftOut has the reason for each optional set-up that failed, by its index.
	leftOut map[int]string
	// exact are the unchanged releases whose faults on the base must be known.
	exact    sets.Set[releaseKey]
	sequence retry.Sequence
}

// Run plays a plan, and returns a result for each of its Checked operations. If it cannot, they are unchecked.
func (s *Session) Run(ctx context.Context, given plan.Plan) (results []finding.Result) {
	s.forgetSecrets()
	s.redactor.AddAddresses(slices.Concat(given.Cluster.CRDs, given.Cluster.Objects)...)
	s.redactor.AddAddresses(slices.Collect(maps.Values(given.Cluster.Webhooks.Local))...)
	for _, op := range given.Ops {
		s.redactor.AddAddresses(op.Release.Chart.Shown, op.Release.Chart.Source.Repo)
		s.redactor.Add(op.Secrets...)
	}
	s.redactor.Spare(plan.StandIn)
	r := s.newRehearsal(given.Limits)
	resolved, err := r.prepare(ctx, given)
	if err == nil {
		results, err = r.check(ctx, resolved)
	}
	// An exploration that is cut short keeps what it has found.
	if err != nil || ctx.Err() != nil && (len(results) == 0 || results[0].Explored == nil) {
		results = resolved.Unchecked(cmp.Or(context.Cause(ctx), err))
	}
	for i := range results {
		result := &results[i]
		if major, _ := strconv.Atoi(result.Helm); s.helms[major] != nil {
			result.Helm = s.helms[major].Version()
		}
		if result.Server = r.server; r.target != nil {
			result.Target = r.target.Facts().Description
			if given.TargetName != "" {
				result.Target = given.TargetName + ", " + result.Target
			}
		}
		s.redactor.Result(result)
	}
	return results
}

func (s *Session) newRehearsal(limits plan.Limits) *rehearsal {
	return &rehearsal{
		session: s, leftOut: map[int]string{}, exact: sets.New[releaseKey](), deployer: s.newDeployer(limits),
	}
}

func (s *Session) newDeployer(limits plan.Limits) *deploy.Deployer {
	return &deploy.Deployer{
		Helms: s.helms, Limits: limits, Redactor: s.redactor, Log: s.debug(), Progress: s.env.Progress,
	}
}

// prepare loads the charts while the target is read and the sandbox starts, and resolves the plan.
func (r *rehearsal) prepare(ctx context.Context, given plan.Plan) (plan.Plan, error) {
	s := r.session
	starting, stop := context.WithCancel(ctx)
	defer stop()
	started := make(chan error, 1)
	go func() {
		var err error
		r.target, err = s.openWithSandbox(ctx, starting, given.Cluster)
		started <- err
	}()
	needsSandbox, loadErr := r.load(ctx, given)
	if !needsSandbox {
		stop()
	}
	startErr, namespace := <-started, ""
	if r.target != nil {
		if namespace = r.target.Facts().Namespace; !needsSandbox {
			startErr = nil
		}
	}
	return given.Resolve(namespace, func(release plan.Release) string {
		if chart, _ := r.deployer.Load(ctx, release); chart != nil {
			return chart.Name
		}
		return ""
	}), cmp.Or(loadErr, startErr)
}

// load leaves the charts' faults for their operations to meet. It reports whether one can be played.
func (r *rehearsal) load(ctx context.Context, p plan.Plan) (playable bool, err error) {
	helm, err := r.session.helms.Get(p.Ops[0].Release.Helm)
	if err != nil {
		return false, err
	}
	for index, op := range p.Ops {
		// The checked chart goes before those that lead up to it, as its faults are the ones to tell.
		_, err := r.chartOf(ctx, p.Subject(index))
		if err == nil {
			_, err = r.chartOf(ctx, op)
		}
		playable = playable || err == nil && op.Role == plan.Checked || op.Role == plan.Baseline
	}
	if playable {
		r.assumed, err = readAssumed(ctx, helm, p.Cluster)
		r.session.redactor.AddQuotedBy(err)
	}
	return playable && err == nil, err
}

// check plays the plan for its results. It does so once more for an uninstall that a rollback would
// disturb, and for each result that calls for repairs.
func (r *rehearsal) check(ctx context.Context, p plan.Plan) (results []finding.Result, _ error) {
	together := min(1, len(p.Afterwards))
	checked, err := r.play(ctx, p, round{!r.omitsLines, append([]plan.Action{plan.Test}, p.Afterwards[:together]...)})
	again := make([]*played, len(checked))
	if apart := p.Afterwards[together:]; err == nil && len(apart) > 0 {
		again, err = r.play(ctx, p, round{afterwards: apart})
	}
	if err != nil {
		return nil, err
	}
	for _, turn := range r.sequence.Turns(p.Ops) {
		index, done := turn.Op, checked[turn.Op]
		if done == nil || turn.Only != nil {
			continue
		}
		for _, later := range slices.Concat(done.later, cmp.Or(again[index], &played{}).later) {
			judge.Merge(&done.result, later, p.Policy)
		}
		if p.Extras.FixDir != "" && done.result.Error == "" {
			if done.result.Repairs, err = r.repair(ctx, p, index, done.Evidence); err != nil {
				return nil, err
			}
		}
		if p.Explore.IsOn && done.result.Error == "" && ctx.Err() == nil {
			r.explore(ctx, p, done)
		}
		results = append(results, done.result)
	}
	return results, nil
}

// repair writes the repairs that the evidence calls for, once they have been tried in the sandbox.
func (r *rehearsal) repair(
	ctx context.Context, p plan.Plan, index int, e *evidence.Evidence,
) (*finding.Repairs, error) {
	set, err := repair.For(e)
	ops := set.Ops(e.Release)
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	r.session.env.Progress("trying the repairs")
	checked, err := r.play(ctx, p.Amended(index, ops), round{})
	if err == nil && checked[len(checked)-1].result.Error != "" {
		err = errors.New(checked[len(checked)-1].result.Error)
	}
	if err != nil {
		return nil, fmt.Errorf("trying the repairs: %w", err)
	}
	repaired := checked[len(checked)-1].result
	repairs := &finding.Repairs{Passes: repaired.Count(finding.Error) == 0}
	for _, f := range repaired.Findings {
		if f.Severity != finding.Note {
			repairs.Remaining = append(repairs.Remaining, f.Message)
		}
	}
	repairs.Steps, err = set.Write(p.Extras.FixDir, p.Cluster.Target.Connection)
	return repairs, err
}
