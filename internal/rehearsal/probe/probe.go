// Package probe completes the evidence once an operation has ended, by asking the sandbox and the
// target what the rules need and the journal does not say.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/probe/needs"
	"github.com/chartcheck/chartcheck/internal/rehearsal/probe/values"
	"github.com/chartcheck/chartcheck/internal/rehearsal/unrendered"
	"github.com/chartcheck/chartcheck/render"
)

type probe struct {
	*evidence.Evidence
	mirror *mirror.Mirror
}

// Complete fills in all but the evidence's Release, Output and Journal, which it is given.
func Complete(ctx context.Context, m *mirror.Mirror, e *evidence.Evidence) error {
	facts := m.Facts()
	e.Cluster = evidence.Cluster{
		Blank: facts.Kind == target.Blank, Snapshot: facts.Kind == target.Snapshot,
		Minor: facts.Minor, GitVersion: facts.Version.GitVersion,
		ServerMinor: m.Lease.Minor(), Emulated: m.Lease.IsEmulated(), APIs: m.CRDs.APIs(),
		KnowsServiceRange: m.Lease.KnowsServiceRange,
	}
	last := mirror.Ref{
		Resource: record.Resource(e.Options.ConfigMapDriver), Namespace: e.Options.StorageNamespace,
		Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", e.Options.Release, e.Output.StoredRevision),
	}
	e.Record, e.IsReplayed = m.State.Known(last), e.Output.StoredRevision > 0 && !m.State.WasCopied(last)
	p := probe{e, m}
	for _, ask := range []func(context.Context) error{p.findUnboundClaims, p.readBack, p.compareCRDs} {
		if err := ask(ctx); err != nil {
			return err
		}
	}
	e.Cluster.Gaps, e.Cluster.PolicyFiles = m.Gaps.All(), m.PolicyFiles
	return m.Lease.Err()
}

// Consequences adds what may break once the deploy has succeeded. The others are the charts of the plan's other
// releases.
func Consequences(
	ctx context.Context, m *mirror.Mirror, e *evidence.Evidence, out *deploy.Outcome, others func() []*render.Chart,
) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	run := out.Main.Run
	if e.Action == "" && e.Cluster.Blank && run != nil && run.Err == nil && run.RenderAltered != nil {
		beside.Go(func() {
			e.Unrendered = unrendered.Of(run, e.Cluster.APIs.APIVersions()).Find(ctx, render.Alteration{}, nil)
		})
	}
	if err := needs.Survey(ctx, m, e); err != nil {
		return fmt.Errorf("following the references of the release: %w", err)
	} else if e.Action == "" {
		values.Survey(ctx, e, out, others)
	}
	beside.Wait()
	return cmp.Or(ctx.Err(), m.Lease.Err())
}
