package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// conclude gives the verdict, and then the lines: the locator needs the cluster as this operation left it.
func (a *attempt) conclude(ctx context.Context, index int, done *played, drafts []rules.Draft) {
	from, result := a.standingOf(done.op), &done.result
	*result = a.plan.Result(index)
	drafts = a.setAgainstStart(done, drafts)
	if done.isSound = !slices.ContainsFunc(drafts, isError); done.hasRun {
		describe(result, done.Evidence, a.plan.Extras, a.session.redactor)
	}
	if done.op.Entry != nil {
		describeListed(done, from, a.plan.Extras)
	}
	blockedBy := a.order.block(index, done)
	if a.noteTrial(index, done, blockedBy); len(blockedBy) > 0 {
		return
	}
	if done.unrendered != "" && done.isSound {
		result.Reason, done.isSound = done.unrendered, false
		a.unrendered = append(a.unrendered, "release "+result.Release)
	}
	drafts = judge.Decide(result, append(drafts, a.notes...), a.policyOf(done.op))
	if done.op.Unchanged {
		a.settleUnchanged(done, drafts)
	}
	if a.locates {
		place(ctx, drafts, done, a.plan.Extras.LocateNotes, a.session.redactor)
	}
	if done.op.Entry != nil {
		changes := netChanges(done.Evidence, a.gate)
		result.Effects = effectsOf(changes, a.plan.Extras, a.session.redactor)
		result.Runs = runsOf(done.Evidence, a.plan.Extras, a.session.redactor)
		a.order.note(index, done, drafts, changes)
		a.noteDangling(ctx, index, done, drafts)
		// A list can be long, and nothing reads these again.
		if done.Journal, from.objects = nil, nil; done.run != nil {
			done.run.Steps = nil
		}
		if done.op.Sync != nil {
			done.out = nil
		}
	}
}

// skip is the result of an operation that is out of reach.
func (a *attempt) skip(index int) *played {
	done := &played{op: a.plan.Ops[index], result: a.plan.Result(index)}
	done.result.Reason = done.op.OutOfReach
	judge.Decide(&done.result, rules.Read(done.op.Findings), a.policyOf(done.op))
	return done
}

func (a *attempt) policyOf(op plan.Op) plan.Policy {
	return a.plan.Policy.For(op.Release.Options.Namespace, op.Release.Options.Release, op.Ignore...)
}

func isError(draft rules.Draft) bool {
	return draft.Severity == finding.Error
}

// failureOf returns the message of the first error that the policy does not ignore, or "".
func (a *attempt) failureOf(done *played, drafts []rules.Draft) string {
	policy := a.policyOf(done.op)
	for _, draft := range drafts {
		if isError(draft) && !policy.Ignores(draft.Finding) {
			return draft.Message
		}
	}
	return ""
}

// checkSetup keeps a fault of the chart to upgrade from off the chart that is being checked.
func (a *attempt) checkSetup(index int, done *played, drafts []rules.Draft) error {
	name, failure := done.Chart.Name(), a.failureOf(done, drafts)
	if failure == "" {
		a.standingOf(done.op).forgive(done.Journal)
		if done.Output.Upgrade {
			a.notes = append(a.notes, rules.NotChecked(
				"the target has this release, so it was upgraded to %s first; --no-cluster starts from nothing", name))
		}
		return nil
	}
	text := noUpgradeFrom(name, "does not deploy: "+failure)
	if a.plan.Ops[index].Role == plan.Setup {
		return fmt.Errorf("%s; --from-values gives it other values", text)
	}
	a.leftOut[index] = text
	return errStartAgain
}

func noUpgradeFrom(chart, why string) string {
	return fmt.Sprintf("the upgrade was not rehearsed, because the chart to upgrade from (%s) %s", chart, why)
}
