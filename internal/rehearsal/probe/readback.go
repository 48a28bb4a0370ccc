package probe

import (
	"context"
	"slices"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// readBack finds what a write left out, or left in. The server decides what the chart's object means: a
// field counts only if replacing the whole object would have done otherwise.
func (p probe) readBack(ctx context.Context) error {
	p.Losses = map[int]evidence.Loss{}
	for index, entry := range p.Journal {
		converted := entry.CRD != nil && entry.CRD.Resource() != entry.Resource
		if entry.Phase != render.PhaseManifest || !entry.Did(render.VerbWrite) || entry.CRD.ConvertsByWebhook() ||
			entry.Before == nil && !converted {
			continue
		}
		former := p.formerOf(entry)
		missing, survivors := fields.Lost(entry.Sent, entry.Stored), p.survivors(former, entry)
		if len(missing)+len(survivors) == 0 {
			continue
		}
		whole, err := p.tryWhole(ctx, entry)
		if err != nil {
			return err
		} else if whole == nil || whole.Err != nil {
			continue
		}
		unknown, _ := refusal.UnknownFields(whole.Warnings, entry.Stated)
		neverKept := fields.Lost(entry.Sent, whole.Stored)
		loss := evidence.Loss{Unknown: outside(unknown, entry.Unknown), Unmerged: outside(missing, neverKept)}
		for _, path := range outside(neverKept, slices.Concat(unknown, entry.Unknown)) {
			if _, kept := path.Get(whole.Stored.Object); converted && !kept {
				loss.Pruned = append(loss.Pruned, path)
			}
		}
		if len(survivors) > 0 {
			replaced := fields.Lost(former, whole.Stored)
			loss.Survivors = lists.Filter(survivors, func(path fieldpath.Path) bool { return overlaps(path, replaced) })
		}
		p.Losses[index] = loss
	}
	return nil
}

// outside returns the paths that are not at or below any of the others.
func outside(paths, others []fieldpath.Path) []fieldpath.Path {
	return lists.Filter(paths, func(path fieldpath.Path) bool { return !slices.ContainsFunc(others, path.HasPrefix) })
}

// tryWhole returns nil for an object that is gone.
func (p probe) tryWhole(ctx context.Context, entry *evidence.Entry) (*mirror.Answer, error) {
	stored, err := p.mirror.Client.Get(ctx, mirror.RefTo(entry.Resource, entry.Stored))
	if err != nil || stored == nil {
		return nil, err
	}
	whole := entry.Sent.DeepCopy()
	whole.SetResourceVersion(stored.GetResourceVersion())
	// What a webhook has changed is not lost in the merge, so it is asked again.
	write := mirror.Write{Method: plan.Replace, Resource: entry.Resource, Object: whole, DryRun: true}
	return p.mirror.Client.Send(ctx, write)
}
