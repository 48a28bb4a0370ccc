// Package deploy runs one operation through the gate, as its tool would: Helm or kubectl.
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

// Run returns Helm's run, if that was the tool. After a final deploy nothing upgrades its release.
func (d *Deployer) Run(ctx context.Context, g *gate.Gate, op plan.Op, isFinal bool) (run *render.Run, err error) {
	var chart *render.Chart
	if op.NeedsChart() {
		chart, err = d.Load(ctx, op.Release)
	}
	if err == nil {
		err = g.Begin(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	switch op.Action {
	case plan.Deploy:
		run, err = d.deploy(ctx, g, op, chart, isFinal)
	case plan.Apply:
		err = d.apply(ctx, g, op, chart)
	default:
		run, err = d.manage(ctx, g, op)
	}
	if err != nil {
		return nil, cmp.Or(g.Mirror.Lease.Err(), err)
	}
	return run, g.End(ctx)
}
