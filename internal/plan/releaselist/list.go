// Package releaselist turns the releases of chartcheck.yaml into plans.
package releaselist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// Reader makes the plans of one command.
type Reader struct {
	Settings *request.Settings
	// Since keeps the releases that a change since the merge base with this ref can reach.
	Since   string
	Allowed Allowed
	Sources Sources
	// ParseArgs applies a release's args to the settings that it is given.
	ParseArgs func(args []string, into *request.Settings) error
	// Rules are the names that a configuration may use.
	Rules  []string
	Copies *request.Copies
	Store  *render.Store
	// Protect is told of the files and folders that the releases are made of.
	Protect func(inputs []string) error
}

// Plans returns for each target that has anything to judge a plan for each Helm major.
func (r *Reader) Plans(ctx context.Context) (plans [][]plan.Plan, _ error) {
	limits := newGuard(ctx, r.Settings.Config.Path, r.Allowed)
	head, err := r.read(r.Settings.Config, nil, limits)
	if err != nil {
		return nil, err
	}
	var inputs []string
	for _, each := range head {
		inputs = append(inputs, each.inputs...)
	}
	targets, err := r.targets()
	if err := cmp.Or(err, r.Protect(slices.Compact(slices.Sorted(slices.Values(inputs))))); err != nil {
		return nil, err
	}
	since, err := r.readBase(ctx, limits)
	if err != nil {
		return nil, err
	} else if len(head)+len(since.entries) == 0 {
		return nil, errors.New(cmp.Or(r.Settings.Config.Path, "there is no "+config.FileName+", so it") +
			` lists no releases; docs/plan.md shows how to, and "chartcheck ci" checks a repository of charts`)
	}
	schedules := make([][]step, len(targets))
	for i, target := range targets {
		if schedules[i], err = since.schedule(ctx, r.Settings, target, head); err != nil {
			return nil, err
		}
	}
	r.fetch(ctx, slices.Concat(schedules...))
	for i, target := range targets {
		if len(schedules[i]) > 0 {
			plans = append(plans, r.plansOf(target, schedules[i]))
		}
	}
	return plans, context.Cause(ctx)
}

// targets gives a cluster that a flag names the releases of --target, or without one of each target in turn.
func (r *Reader) targets() ([]request.Target, error) {
	s := r.Settings
	targets, err := s.Targets(plan.Target{Blank: true})
	if err := cmp.Or(err, s.CheckOneToken()); err != nil {
		return nil, err
	}
	isChoosy := func(release config.Release) bool { return len(release.Targets) > 0 }
	if !s.FlagsNameTarget() || s.Target != "" || !slices.ContainsFunc(s.Config.Releases, isChoosy) {
		return targets, nil
	}
	names, flagged := s.Config.TargetNames(), targets[0]
	if len(names) > 1 && !flagged.Target.Blank {
		return nil, fmt.Errorf("the targets have different releases; say whose this cluster has with --target %s",
			strings.Join(names, " or "))
	}
	targets = nil
	for _, flagged.Configured.Name = range names {
		targets = append(targets, flagged)
	}
	return targets, nil
}

// step is what is done with one entry on one target.
type step struct {
	*entry
	action    plan.Action
	role      plan.Role
	unchanged bool
	// notChecked becomes a note.
	notChecked string
	// since names the commit of a Baseline.
	since string
}

func (r *Reader) plansOf(target request.Target, steps []step) (plans []plan.Plan) {
	s := r.Settings
	for _, major := range s.Helm {
		p := plan.Plan{
			Cluster: target.Cluster, TargetName: target.Configured.Name, Afterwards: s.Afterwards(),
			Policy: s.Policy(""), Limits: s.Limits, Extras: s.Extras,
		}
		p.Limits.NoFileRefs = !r.Allowed.Files
		for _, each := range steps {
			op := each.op(major)
			if op.Ignore = s.Config.Ignores(each.Path); each.applyCRDs && op.Role == plan.Checked && op.NeedsChart() {
				p.Ops = append(p.Ops, request.CRDsFirst(op.Release))
			}
			p.Ops = append(p.Ops, op)
		}
		plans = append(plans, p)
	}
	return plans
}

func (s step) op(major int) plan.Op {
	op := plan.Op{Action: s.action, Role: s.role, Release: s.release, Unchanged: s.unchanged, Entry: new(s.place)}
	if op.Release.Helm = major; op.Role == plan.Baseline {
		op.Entry.Base = s.since
	}
	if op.NeedsChart() {
		op.Unplayable, op.NotChecked = s.unavailable, cmp.Or(s.notChecked, s.unconfirmed)
	}
	return op
}

func forTarget(entries []*entry, name string) []*entry {
	return lists.Filter(entries, func(e *entry) bool { return e.IsFor(name) })
}
