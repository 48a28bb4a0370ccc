package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/render"
)

// rehearsal is one Run.
type rehearsal struct {
	*Session
	request Request
	result  *finding.Result
	sdk     render.Helm
	target  *openTarget

	chart, earlier *render.Chart
	assumed        []mirror.Manifest
	// notes are on what the rehearsal itself left out.
	notes []rules.Draft
}

// Run rehearses one deploy. The result has no verdict yet; its Error says that none can be given.
func (s *Session) Run(ctx context.Context, request Request) finding.Result {
	kept := s.site
	result := s.runOnce(ctx, request)
	// A sandbox that was kept from the last run may have died a moment ago.
	if result.Error != "" && ctx.Err() == nil && kept != nil && kept == s.site && kept.Sandbox.Err() != nil {
		return s.runOnce(ctx, request)
	}
	return result
}

func (s *Session) runOnce(ctx context.Context, request Request) finding.Result {
	s.forgetSecrets()
	s.redactor.Add(request.Chart.Source.Password)
	result := finding.Result{
		Chart: request.Chart.name(), Values: request.Chart.Values.Files, Findings: []finding.Finding{},
		Release: request.Options.Release, Namespace: request.Options.Namespace,
	}
	r := &rehearsal{Session: s, request: request, result: &result}
	if request.NotChecked != "" {
		r.notes = append(r.notes, rules.NotChecked("%s", request.NotChecked))
	}
	if err := r.run(ctx); err != nil {
		result.Error, result.Findings = s.cause(ctx, err).Error(), []finding.Finding{}
	}
	finding.Sort(result.Findings)
	s.redactor.Result(&result)
	return result
}

// cause prefers the sandbox's end to the failed request that showed it.
func (s *Session) cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.site != nil && (s.site.Sandbox.Err() != nil || errors.As(err, new(*url.Error))) {
		select {
		case <-s.site.Sandbox.Done():
			return s.site.Sandbox.Err()
		case <-time.After(time.Second):
		}
	}
	return err
}

func (c Chart) name() string {
	return cmp.Or(c.Shown, c.Source.Ref)
}

func (r *rehearsal) run(ctx context.Context) (err error) {
	if r.sdk, err = r.helm(r.request.Helm); err != nil {
		return err
	}
	r.result.Helm = r.sdk.Version()
	var refused *render.LoadError
	if err := r.prepare(ctx); errors.As(err, &refused) {
		r.result.Findings = r.place(ctx, refused.Chart, &render.Run{}, []rules.Draft{rules.LoadFailure(refused)})
		return nil
	} else if err != nil {
		return err
	}
	evidence, err := r.rehearse(ctx, nil)
	if err != nil {
		return err
	}
	r.describe(evidence)
	r.result.Findings = r.place(ctx, r.chart, evidence.Run, append(rules.Run(evidence), r.notes...))
	if r.request.FixDir != "" {
		r.result.Repairs, err = r.repair(ctx, evidence)
	}
	return cmp.Or(err, context.Cause(ctx))
}

// prepare loads the charts while the target is read and the sandbox starts.
func (r *rehearsal) prepare(ctx context.Context) error {
	siteCtx, stopSite := context.WithCancel(ctx)
	defer stopSite()
	started := make(chan error, 1)
	go func() {
		var err error
		// A target that cannot be read is reported whatever the chart is like.
		if r.target, err = r.openTarget(ctx, r.request.Cluster.Target); err == nil {
			_, err = r.openSite(siteCtx, r.request.Cluster, r.target)
		}
		started <- err
	}()
	loadErr := r.load(ctx)
	if loadErr != nil {
		stopSite()
	}
	siteErr := <-started
	isChartsFault := errors.As(loadErr, new(*render.LoadError))
	if r.target == nil && (loadErr == nil || isChartsFault) {
		return siteErr
	}
	if r.target != nil {
		options := &r.request.Options
		options.Namespace = cmp.Or(options.Namespace, r.target.Facts().Namespace)
		options.StorageNamespace = cmp.Or(options.StorageNamespace, options.Namespace)
		r.result.Target, r.result.Namespace, r.result.Release = r.target.Facts().Description, options.Namespace, options.Release
	}
	return cmp.Or(loadErr, siteErr)
}

func (r *rehearsal) load(ctx context.Context) (err error) {
	if r.chart, err = r.loadChart(ctx, r.request.Chart); err != nil {
		return err
	}
	r.request.Options.Release = cmp.Or(r.request.Options.Release, releaseName(r.chart.Name))
	if from := r.request.From; from != nil {
		r.result.From = from.name()
		if r.earlier, err = r.loadChart(ctx, *from); errors.As(err, new(*render.LoadError)) {
			err = r.earlierFailed(err.Error())
		}
		if err != nil {
			return err
		}
	}
	r.assumed, err = readAssumed(ctx, r.sdk, r.request.Cluster)
	return err
}

var notInReleaseName = regexp.MustCompile(`[^a-z0-9]+`)

// releaseName makes a valid one of a chart's name, which may have any form.
func releaseName(chart string) string {
	const longest = 53
	if len(chart) <= longest && len(validation.IsDNS1123Subdomain(chart)) == 0 {
		return chart
	}
	name := notInReleaseName.ReplaceAllString(strings.ToLower(chart), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-"), "release")
}

func (r *rehearsal) loadChart(ctx context.Context, chart Chart) (*render.Chart, error) {
	loaded, err := r.sdk.Load(ctx, chart.Source, chart.Values, r.debug())
	if err != nil {
		return nil, err
	}
	return loaded, r.request.Limits.checkChart(loaded)
}

// earlierFailed keeps a fault of the chart to upgrade from off the chart that is being checked.
func (r *rehearsal) earlierFailed(fault string) error {
	text := fmt.Sprintf("the upgrade was not rehearsed, because the chart to upgrade from (%s) does not deploy: %s", r.request.From.name(), fault)
	if !r.request.FromMayFail {
		return fmt.Errorf("%s; --from-values gives it other values", text)
	}
	r.earlier, r.notes = nil, append(r.notes, rules.NotChecked("%s", text))
	return nil
}
