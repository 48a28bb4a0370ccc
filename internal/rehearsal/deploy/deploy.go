// Package deploy runs one operation through the gate, as its tool would: Helm, kubectl or a controller.
package deploy

import (
	"cmp"
	"context"
	"io"
	"reflect"
	"slices"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// Helms keeps each major from plan to plan, with the CRDs that it has parsed.
type Helms map[int]render.Helm

// Get returns Helm 3 or Helm 4.
func (h Helms) Get(major int) (helm render.Helm, err error) {
	if h[major] == nil {
		h[major], err = render.New(major)
	}
	return h[major], err
}

// Deployer runs the operations of one plan.
type Deployer struct {
	Helms  Helms
	Limits plan.Limits
	// Redactor is told of the charts' Secrets.
	Redactor *redact.Redactor
	// Log receives Helm's debug log. It may be nil.
	Log      io.Writer
	Progress func(text string)

	loaded []loaded
}

type loaded struct {
	major  int
	source plan.Chart
	chart  *render.Chart
	err    error
}

// Load reads a release's chart and values, once. A *render.LoadError is their own fault.
func (d *Deployer) Load(ctx context.Context, release plan.Release) (*render.Chart, error) {
	for _, known := range d.loaded {
		if known.major == release.Helm && reflect.DeepEqual(known.source, release.Chart) {
			return known.chart, known.err
		}
	}
	helm, err := d.Helms.Get(release.Helm)
	if err != nil {
		return nil, err
	}
	source, values := release.Chart.Source, release.Chart.Values
	d.Redactor.Add(source.Password)
	d.Redactor.AddAddresses(slices.Concat([]string{source.Ref, source.Repo}, values.Files, values.SetFile)...)
	chart, err := helm.Load(ctx, source, values, d.Log)
	learnInputs(d.Redactor, release.Chart, chart, err)
	if err == nil {
		err = checkChart(d.Limits, chart)
	}
	d.loaded = append(d.loaded, loaded{release.Helm, release.Chart, chart, err})
	return chart, err
}

// Provide makes Load return this chart for the release.
func (d *Deployer) Provide(release plan.Release, chart *render.Chart) {
	learnInputs(d.Redactor, release.Chart, chart, nil)
	d.loaded = append(d.loaded, loaded{major: release.Helm, source: release.Chart, chart: chart})
}

// Run does a turn of an operation. With a *render.LoadError, the outcome has what could be loaded.
func (d *Deployer) Run(ctx context.Context, g *gate.Gate, op plan.Op, turn Turn) (out *Outcome, err error) {
	out = &Outcome{Main: &Made{SyncChart: plan.SyncChart{Release: op.Release}}}
	if op.NeedsChart() {
		out.Main.Chart, err = d.Load(ctx, op.Release)
	}
	if err == nil {
		err = g.Begin(ctx, op)
	}
	switch {
	case err != nil:
		return nil, err
	case op.Sync != nil:
		out, err = d.sync(ctx, g, op, turn)
	case op.Action == plan.Deploy:
		if out.Applied, err = d.applyCRDs(ctx, g, op, out.Main.Chart, turn); err == nil && turn.Only == nil {
			err = d.deploy(ctx, g, op, out, turn.IsFinal)
		}
	case op.Action == plan.Apply:
		err = d.apply(ctx, g, op, out.Main.Chart)
	default:
		out.Main.Run, err = d.manage(ctx, g, op)
	}
	if err != nil {
		return out, cmp.Or(g.Mirror.Lease.Err(), err)
	}
	return out, g.End(ctx)
}
