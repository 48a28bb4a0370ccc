package probe

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// compareCRDs sets each CRD that the chart ships beside the cluster's, before and after.
func (p probe) compareCRDs(ctx context.Context) error {
	writes := lists.Filter(p.Journal, func(entry *evidence.Entry) bool {
		return entry.Stated.GetKind() == "CustomResourceDefinition" &&
			(entry.Verb == render.VerbWrite || entry.Phase == render.PhaseCRDs)
	})
	for _, object := range p.Output.CRDs {
		if object.Stated.GetKind() != "CustomResourceDefinition" {
			continue
		}
		shipped := &evidence.ShippedCRD{Object: object}
		for _, entry := range writes {
			if entry.Phase == render.PhaseCRDs && entry.Template == object.Template &&
				entry.Stated.GetName() == object.Stated.GetName() &&
				(shipped.Outcome == "" || shipped.Outcome == evidence.Kept) {
				shipped.Outcome = entry.Outcome
			}
		}
		p.CRDs = append(p.CRDs, shipped)
	}
	for _, entry := range writes {
		if entry.Phase != render.PhaseCRDs && entry.Resource == crd.Resource {
			p.CRDs = append(p.CRDs, &evidence.ShippedCRD{Object: entry.Object, Outcome: entry.Outcome})
		}
	}
	replayed := sets.New[string]()
	for _, shipped := range p.CRDs {
		if err := p.compareCRD(ctx, shipped, replayed); err != nil {
			return fmt.Errorf("comparing CRD %s: %w", shipped.Object.Stated.GetName(), err)
		}
	}
	return nil
}

// crdBefore returns a CRD as the operation found it, given how it has left it. Either may be nil.
func (p probe) crdBefore(name string, after *crd.Stored) *unstructured.Unstructured {
	for _, entry := range p.Journal {
		if entry.Resource == crd.Resource && entry.Stated.GetName() == name && entry.Outcome == evidence.Done {
			return entry.Before
		}
	}
	if after == nil {
		return nil
	}
	return after.Object
}

func (p probe) compareCRD(ctx context.Context, shipped *evidence.ShippedCRD, replayed sets.Set[string]) (err error) {
	name := shipped.Object.Stated.GetName()
	if shipped.After, err = p.mirror.CRDs.Get(ctx, name); err != nil {
		return err
	}
	if writer := evidence.LastCRDWrite(p.Journal, name); writer != nil {
		shipped.Writer = writer.Template
	}
	existing, written := p.crdBefore(name, shipped.After), shipped.Outcome == evidence.Done
	shipped.Existed = existing != nil
	shipped.Unread = slices.Contains(p.mirror.Gaps.All()[evidence.GapSchema], name)
	if shipped.After == nil || shipped.Unread || written && existing == nil {
		return nil
	}
	after, err := crd.From(shipped.After.Object)
	if err != nil {
		return err
	}
	if shipped.Leftovers = crd.Leftovers(after); !written {
		// What Helm never applies, it never reads: a CRD that does not convert has no fault here.
		if stated, err := crd.From(shipped.Object.Stated); err == nil {
			shipped.Differences = crd.Differences(after, stated)
		}
		return nil
	}
	before, err := crd.From(existing)
	if err != nil || len(crd.Differences(before, after)) == 0 || replayed.Has(name) {
		return err
	}
	replayed.Insert(name)
	shipped.Breaks = crd.Breaking(before, after)
	return p.replay(ctx, shipped, &crd.Stored{Object: existing, Outline: before})
}
