package rehearsal

import (
	"context"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/rehearsal/probe/needs"
)

// dangling is the finding on a reference that a later release may yet mend: a Pod waits for that, and then starts.
type dangling struct {
	evidence.Lack
	op      int
	of      *played
	finding *finding.Finding
}

// noteDangling sets a release against the earlier ones' broken references, and keeps its own. The drafts are those
// of its findings.
func (a *attempt) noteDangling(ctx context.Context, index int, done *played, drafts []rules.Draft) {
	if len(a.dangling) > 0 && done.hasRun {
		supplies := needs.Supplier(ctx, a.gate.Mirror, done.Evidence)
		a.dangling = slices.DeleteFunc(a.dangling, func(earlier dangling) bool {
			does, might := supplies(earlier.Lack)
			switch isHeldUp := done.op.Control == nil || slices.Contains(done.op.Needs, earlier.op); {
			case earlier.IsAwaited && isHeldUp && does:
				rules.SuppliedTooLate(earlier.finding, done.result.Release)
			case earlier.IsAwaited && isHeldUp, !does && (!might || earlier.finding.Severity == finding.Note):
				return false
			default:
				earlier.of.withdrawn = append(earlier.of.withdrawn, earlier.finding)
			}
			return true
		})
	}
	for i, draft := range drafts {
		if draft.Lack != nil && draft.Lack.Cause == evidence.Nowhere {
			a.dangling = append(a.dangling, dangling{*draft.Lack, index, done, &done.result.Findings[i]})
		}
	}
}

// withdraw must wait for the plan's end, as until then findings are known by their addresses.
func (a *attempt) withdraw(done *played) {
	if len(done.withdrawn) == 0 {
		return
	}
	kept := []finding.Finding{}
	for i, f := range done.result.Findings {
		if !slices.Contains(done.withdrawn, &done.result.Findings[i]) {
			kept = append(kept, f)
		}
	}
	done.result.Findings = kept
	done.result.Judge(a.policyOf(done.op).Strict)
}
