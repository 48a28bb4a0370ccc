package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// demandExact has the next attempt really deploy an unchanged release on the base. It is false if this one has.
func (a *attempt) demandExact(op plan.Op) bool {
	if a.standingOf(op).old != nil {
		return false
	}
	a.exact.Insert(keyOf(op))
	a.isVoid = true
	return true
}

// learnOldFaults deploys an unchanged release ahead of the changes, just as it will be after them.
func (a *attempt) learnOldFaults(ctx context.Context, op plan.Op) error {
	s := a.standingOf(op)
	s.old, op.Role = sets.New[string](), plan.Setup
	if err := a.endRelease(ctx); err != nil {
		return err
	}
	_, drafts, err := a.perform(ctx, op)
	for _, draft := range drafts {
		s.old.Insert(faultOf(draft))
	}
	return err
}

func faultOf(draft rules.Draft) string {
	return fmt.Sprintln(draft.Severity, draft.Rule, cmp.Or(draft.Object, &finding.Object{}), draft.Field, draft.By)
}

// caveat is what must be said of an unchanged release that is not judged, if anything.
func (s *standing) caveat(op plan.Op) string {
	if op.IsBroken() && s.failure != "" {
		return fmt.Sprintf("it is unchanged, and already fails at %s: %s", s.base, s.failure)
	} else if s.unavailable != nil {
		return "it is unchanged, and the others were judged without it: " + s.unavailable.Error()
	} else if s.isAssumed {
		return "it is unchanged but not on the cluster, and the others were judged as if it were"
	}
	return ""
}

// setAgainstStart takes from a release's findings what is owed to the state that it started from.
func (a *attempt) setAgainstStart(done *played, drafts []rules.Draft) []rules.Draft {
	from := a.standingOf(done.op)
	drafts = slices.DeleteFunc(drafts, func(draft rules.Draft) bool {
		entry := draft.Explains
		return entry != nil && entry.Phase == render.PhaseStored && slices.Contains(from.unbuilt, entry.ID())
	})
	for i, draft := range drafts {
		if draft.Severity != finding.Note && from.old.Has(faultOf(draft)) {
			drafts[i] = rules.Old(draft, from.base)
			from.stillFails = cmp.Or(from.stillFails, a.failureOf(done, []rules.Draft{draft}))
		}
	}
	if from.origin == nowhere && done.op.Action == plan.Deploy && !done.op.Unchanged {
		why := "does not deploy: " + from.failure
		if from.unavailable != nil {
			why = "could not be tried: " + from.unavailable.Error()
		}
		if from.failure != "" || from.unavailable != nil {
			a.notes = append(a.notes, rules.NotChecked("%s", noUpgradeFrom(from.base, why)).Prominently())
		}
	}
	return drafts
}

// settleUnchanged keeps a release that was already broken from failing the change, and from passing.
func (a *attempt) settleUnchanged(done *played, drafts []rules.Draft) {
	from := a.standingOf(done.op)
	if slices.ContainsFunc(drafts, func(draft rules.Draft) bool { return draft.Severity != finding.Note }) {
		a.demandExact(done.op)
	}
	if from.stillFails != "" && done.result.Verdict == finding.Pass {
		done.result.Reason = fmt.Sprintf("it is unchanged, and already fails at %s: %s", from.base, from.stillFails)
		done.result.Judge(a.plan.Policy.Strict)
	}
}
