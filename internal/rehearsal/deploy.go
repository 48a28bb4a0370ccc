package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/repair"
	"github.com/chartcheck/chartcheck/render"
)

// rehearse deploys the chart in a new mirror, after the repairs if there are any.
func (r *rehearsal) rehearse(ctx context.Context, repairs *repair.Plan) (*gate.Evidence, error) {
	evidence, err := r.rehearseOnce(ctx, repairs)
	if errors.Is(err, mirror.ErrNeedsOpenAPI) && !r.needsOpenAPI {
		r.needsOpenAPI = true
		return r.rehearseOnce(ctx, repairs)
	}
	return evidence, err
}

func (r *rehearsal) rehearseOnce(ctx context.Context, repairs *repair.Plan) (*gate.Evidence, error) {
	m, err := r.openMirror(ctx, r.request.Cluster, r.target)
	if err != nil {
		return nil, err
	}
	setting, err := r.furnish(ctx, m)
	if err != nil {
		return nil, err
	}
	if r.earlier != nil {
		fault, err := r.deployEarlier(ctx, m, setting)
		if err != nil {
			return nil, err
		} else if fault != "" {
			if err := r.earlierFailed(fault); err != nil {
				return nil, err
			}
			return r.rehearseOnce(ctx, repairs)
		}
	}
	return r.deploy(ctx, m, setting, func(observer *gate.Observer) error {
		if err := repairs.Apply(ctx, m, observer); err != nil || !r.request.ApplyCRDs {
			return err
		}
		crds, err := r.sdk.CRDs(r.chart)
		if err != nil {
			return nil // Helm will meet the same fault, and it is reported then
		}
		return observer.ApplyCRDs(ctx, mirror.Apply, crds)
	})
}

// furnish gives the mirror all that Helm reads before it renders.
func (r *rehearsal) furnish(ctx context.Context, m *mirror.Mirror) (gate.Setting, error) {
	options := r.request.Options
	r.result.Server = r.site.server()
	setting := gate.Setting{
		Helm: r.request.Helm, Options: options, Chart: r.chart, ChartName: r.request.Chart.name(), Emulated: r.result.Server.Source == "emulated",
	}
	records := mirror.Records(options.ConfigMapDriver)
	asAsked, err := m.Act(ctx, mirror.Rights(r.request.Cluster.Rights), records.GroupResource(), options.StorageNamespace)
	if setting.AssumedAdmin = !asAsked; err != nil {
		return setting, err
	}
	if err := m.Assume(ctx, r.assumed, options.Namespace); err != nil {
		return setting, err
	}
	if m.Facts().Kind == target.Blank {
		for _, name := range []string{options.Namespace, options.StorageNamespace} {
			if options.CreateNamespace && name == options.Namespace {
				continue
			}
			if err := m.SupplyNamespace(ctx, name); err != nil {
				return setting, err
			}
		}
	}
	return setting, m.CopyRelease(ctx, records, options.StorageNamespace, options.Release)
}

// deployEarlier returns the first error of the chart to upgrade from, or "".
func (r *rehearsal) deployEarlier(ctx context.Context, m *mirror.Mirror, setting gate.Setting) (string, error) {
	options := &setting.Options
	// The old release has long been running, so its webhooks' Pods are up.
	options.Wait, options.WaitForJobs = true, false
	options.ReuseValues, options.ResetThenReuseValues, options.SkipCRDs = false, false, false
	setting.Chart = r.earlier
	evidence, err := r.deploy(ctx, m, setting, func(*gate.Observer) error { return nil })
	if err != nil {
		return "", err
	}
	if evidence.Run.Upgrade {
		r.notes = append(r.notes, rules.NotChecked("the target has this release, so it was upgraded to %s first; --no-cluster starts from nothing", r.request.From.name()))
	}
	// What only its waiting would meet does not keep it from being upgraded.
	evidence.Pods, evidence.Claims, evidence.Unwatchable = nil, nil, nil
	for _, draft := range rules.Run(evidence) {
		if draft.Severity == finding.Error {
			return draft.Message, nil
		}
	}
	return "", nil
}

func (r *rehearsal) deploy(ctx context.Context, m *mirror.Mirror, setting gate.Setting, first func(*gate.Observer) error) (*gate.Evidence, error) {
	r.env.Progress("running Helm " + r.sdk.Version())
	count := counter{limits: r.request.Limits}
	observer, err := gate.New(m, setting, func(objects []*render.Object) error {
		for _, object := range objects {
			r.redactor.AddSecret(object.Stated)
		}
		return count.admit(objects)
	})
	if err != nil {
		return nil, err
	}
	if err := first(observer); err != nil {
		return nil, err
	}
	cluster, err := m.Cluster(ctx, !r.request.NoLookup)
	if err != nil {
		return nil, err
	}
	cluster.Observer, cluster.Log = observer, r.debug()
	cluster.Disposable = cluster.Disposable && setting.Chart != r.earlier
	run, err := r.sdk.Deploy(ctx, cluster, setting.Chart, setting.Options)
	if err != nil {
		return nil, cmp.Or(m.Err(), err)
	}
	r.learnUnsentSecrets(ctx, run)
	if missed := m.Gaps(mirror.GapLookup); run.Err != nil && len(missed) > 0 && !r.request.NoLookup {
		return nil, fmt.Errorf("the chart did not render after a lookup that %s cannot answer (%s); a snapshot takes --include and --secrets: %w",
			m.Facts().Description, strings.Join(missed, ", "), run.Err)
	}
	r.env.Progress("checking")
	return observer.Finish(ctx, run)
}
