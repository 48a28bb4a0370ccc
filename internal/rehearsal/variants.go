package rehearsal

import (
	"context"
	"errors"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/explore"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// explore adds what the switches of a checked chart show to its result.
func (r *rehearsal) explore(ctx context.Context, p plan.Plan, done *played) {
	var more finding.Result
	policy := p.Policy.For(done.result.Namespace, done.result.Release)
	if done.run == nil || done.Output.Error != "" {
		note := rules.NotChecked("no switch was tried, as the chart does not render with the given values")
		judge.Decide(&more, []rules.Draft{note.Prominently()}, policy)
		judge.Merge(&done.result, more, policy)
		return
	}
	switches := p.Explore.Switches
	setUps := len(lists.Filter(p.Ops, func(op plan.Op) bool { return op.Role == plan.Setup }))
	// A variant is a first install, unless the target itself has the release.
	p.Ops = lists.Filter(p.Ops, func(op plan.Op) bool { return op.Role == plan.Checked || op.Role == plan.Prelude })
	p.Afterwards = lists.Filter(p.Afterwards, func(action plan.Action) bool { return action != plan.Rollback })
	p.Explore, p.Extras = plan.Explore{}, plan.Extras{}
	found, counts, err := explore.Run(ctx, explore.Request{
		Helm: r.session.helms[done.Helm], Chart: done.chart, Options: done.Options, Switches: switches,
		Capabilities: render.Capabilities{KubeVersion: r.version, APIVersions: done.Cluster.APIs.APIVersions()},
		Known:        done.result.Findings,
		IsUpgrade:    done.Output.StoredRevision > setUps, IsBlank: done.Cluster.Blank,
		Rehearse: func(ctx context.Context, chart *render.Chart, isExcerpt bool) ([]finding.Finding, error) {
			return r.rehearseVariant(ctx, p, chart, isExcerpt)
		},
		Progress: func(text string) {
			r.session.env.Playing(0)
			r.session.env.Progress(text)
		},
	})
	if more.Findings, done.result.Explored = slices.DeleteFunc(found, policy.Ignores), counts; err != nil {
		more.Error = err.Error()
	}
	judge.Merge(&done.result, more, policy)
}

// rehearseVariant plays the plan with another chart in the place of its own.
func (r *rehearsal) rehearseVariant(
	ctx context.Context, p plan.Plan, chart *render.Chart, isExcerpt bool,
) ([]finding.Finding, error) {
	variant := r.session.newRehearsal(p.Limits)
	variant.target, variant.assumed, variant.isVariant, variant.omitsLines = r.target, r.assumed, true, isExcerpt
	variant.deployer.Progress = variant.progress
	variant.deployer.Provide(p.Ops[0].Release, chart)
	results, err := variant.check(ctx, p)
	if err != nil {
		return nil, err
	} else if results[0].Error != "" {
		return nil, errors.New(results[0].Error)
	}
	return results[0].Findings, nil
}

// progress leaves that of an exploration standing.
func (r *rehearsal) progress(text string) {
	if !r.isVariant {
		r.session.env.Progress(text)
	}
}
