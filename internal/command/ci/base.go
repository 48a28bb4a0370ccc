package ci

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttesting"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
)

// oldChart is a chart as it was at the base.
type oldChart struct {
	base        *request.Base
	today, copy charttree.Chart
	// build gives the copy its dependencies, or says why there is no copy.
	build func() error
}

// chartAt returns nil if there was then no chart to install in its folder.
func (c *Command) chartAt(ctx context.Context, b *request.Base, today charttree.Chart) *oldChart {
	copied, err := b.Chart(ctx, today.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var found []charttree.Chart
	if err == nil {
		found, err = charttree.Find([]string{copied})
	}
	if err != nil {
		return &oldChart{base: b, today: today, build: func() error { return err }}
	}
	if len(found) == 0 {
		return nil
	}
	build := sync.OnceValue(func() error { return c.Copies.Build(ctx, copied) })
	return &oldChart{base: b, today: today, copy: found[0], build: build}
}

// valueFiles returns the old chart's counterpart of a ci values file, or of none. It is false when
// nothing says that the old chart could be deployed that way.
func (o *oldChart) valueFiles(current []string) (old []string, upgradable bool) {
	switch {
	case o == nil:
		return nil, false
	case len(o.copy.ValueFiles) == 0:
		return nil, true
	case len(current) == 0:
		return o.copy.ValueFiles[:1], true
	}
	same := filepath.Join(o.copy.Dir, "ci", filepath.Base(current[0]))
	return []string{same}, slices.Contains(o.copy.ValueFiles, same)
}

// precede makes an upgrade of a job.
func (o *oldChart) precede(ctx context.Context, job *request.Job, s *request.Settings, valueFiles []string) error {
	previous, err := o.deployment(ctx, s, valueFiles)
	if job.From, job.FromMayFail = &previous, true; err != nil {
		return fmt.Errorf("%s at %s: %w", o.today.Dir, o.base.Name(), err)
	}
	if charttesting.AnnouncesBreak(o.copy.Version, o.today.Version) {
		job.MayBreak = fmt.Sprintf("version %s after %s announces a breaking change", o.today.Version, o.copy.Version)
	}
	return nil
}

// deployment is the old chart with the values that it had then.
func (o *oldChart) deployment(
	ctx context.Context, settings *request.Settings, valueFiles []string,
) (plan.Chart, error) {
	chart := settings.Release.Chart
	chart.Source.Ref, chart.Shown = o.copy.Dir, o.base.Name()
	if ctx.Err() != nil {
		return chart, context.Cause(ctx)
	} else if err := o.build(); err != nil {
		return chart, err
	}
	var configured []string
	for _, file := range settings.Config.Chart(o.today.Dir).Values {
		old, err := o.base.File(ctx, file)
		if err != nil {
			return chart, err
		}
		configured = append(configured, old)
	}
	chart.Values.Files = slices.Concat(configured, valueFiles, chart.Values.Files)
	return chart, nil
}
