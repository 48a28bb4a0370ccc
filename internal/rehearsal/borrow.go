package rehearsal

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
)

// borrow assumes the CRDs that an operation lacks and another chart has. It reports whether there are any,
// and the plan must then start again. What a real cluster lacks stays a fault.
func (a *attempt) borrow(ctx context.Context, done *played, drafts []rules.Draft) (isRicher bool) {
	for _, draft := range drafts {
		if draft.Want != finding.WantsCRD || !done.Cluster.Blank {
			continue
		}
		kind := schema.FromAPIVersionAndKind(draft.Object.APIVersion, draft.Object.Kind)
		loan := a.session.siblings.Find(ctx, a.plan.Siblings, kind, done.Output.Enabled)
		if loan == nil || a.assumed.lenders[loan.CRD.GetName()] != "" {
			continue
		}
		// The variants of a chart start from one set of assumptions.
		lenders := map[string]string{loan.CRD.GetName(): loan.Chart}
		maps.Copy(lenders, a.assumed.lenders)
		a.assumed.lenders, isRicher = lenders, true
		lent := mirror.Manifest{File: loan.Chart, Object: loan.CRD}
		a.assumed.manifests = append(slices.Clip(a.assumed.manifests), lent)
	}
	return isRicher
}
