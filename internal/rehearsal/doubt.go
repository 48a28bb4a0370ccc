package rehearsal

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/ties"
)

// doubt makes a note of each fault that something which cannot be known might have mended.
func (a *attempt) doubt(ctx context.Context, done *played, drafts []rules.Draft) {
	if done.op.Entry == nil {
		return
	}
	placer := newPlacer(done, a.session.redactor)
	for i, draft := range drafts {
		why, isSyntax := "", strings.Contains(draft.HelmError, "parse error at")
		switch unseen := a.unseenBy(done.op); {
		case draft.Severity == finding.Note || isSyntax:
			continue
		case isOfStandIn(done, draft):
			why = "it rests on a stand-in for a value that is not known"
		case len(unseen) > 0 && isLack(done, draft) && !a.isOwnDoing(draft):
			why = "what it lacks may come from " + unseen[0]
		case done.op.UnknownValues != "" && !isOfFirmValue(ctx, placer, draft):
			why = "the values of " + done.op.UnknownValues + " might mend this"
		default:
			continue
		}
		if drafts[i] = rules.Doubted(draft, why); done.Output.Error != "" {
			done.unrendered = "it does not render here, but " + why
		}
	}
}

// unseenBy names what was not rehearsed, and may have prepared the cluster for an operation.
func (a *attempt) unseenBy(op plan.Op) (unseen []string) {
	for _, other := range a.plan.Ops {
		if other.Role == plan.Checked && other.Unseen != "" {
			unseen = append(unseen, other.Unseen)
		}
		if other.Role == plan.Checked && op.Control == nil && keyOf(other) == keyOf(op) {
			break
		}
	}
	return append(unseen, a.unrendered...)
}

// isLack is true of a fault for want of something that the operation does not itself bring too late.
func isLack(done *played, draft rules.Draft) bool {
	if draft.Lack != nil {
		return draft.Lack.Cause == evidence.Nowhere && draft.Lack.Twin == ""
	} else if thing, lacks := ties.Lack(draft.Explains); lacks {
		return !ties.SupplyOf(done.Evidence).Has(thing)
	}
	return draft.Explains != nil && slices.ContainsFunc(draft.Explains.Faults, func(fault refusal.Fault) bool {
		return fault.Kind == refusal.MissingReference &&
			!slices.ContainsFunc(done.Journal, func(own *evidence.Entry) bool {
				return own.Stated.GetKind()+" "+own.Stated.GetName() == fault.Subject
			})
	})
}

// isOwnDoing is true of a lack that a slip in a name explains, or a deletion in this plan.
func (a *attempt) isOwnDoing(draft rules.Draft) bool {
	thing, lacks := ties.Lack(draft.Explains)
	return strings.HasPrefix(draft.Hint, "did you mean") ||
		lacks && slices.ContainsFunc(a.order.changes, func(change ties.Change) bool { return change.Removes(thing) })
}

func hasStandIn(text string) bool {
	return strings.Contains(text, plan.StandIn) ||
		strings.Contains(text, strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(plan.StandIn)), "="))
}

func isOfStandIn(done *played, draft rules.Draft) (isOne bool) {
	if draft.At != nil {
		if value, isStated := draft.Path.Get(draft.At.Stated.Object); isStated && len(draft.Path) > 0 {
			return hasStandIn(fmt.Sprint(value))
		}
	}
	if draft.HelmError != "" && done.run != nil && done.run.Values != nil {
		// A template's or a schema's error names the value, if anything.
		fieldpath.Walk(done.run.Values(), func(at fieldpath.Path, value any) bool {
			text, isText := value.(string)
			isOne = isOne || isText && hasStandIn(text) && slices.ContainsFunc(at[max(0, len(at)-2):],
				func(step fieldpath.Step) bool { return !step.IsIndex && strings.Contains(draft.HelmError, step.Key) })
			return !isOne
		})
	}
	return isOne || hasStandIn(draft.Message+draft.Detail)
}

func isOfFirmValue(ctx context.Context, p *placer, draft rules.Draft) bool {
	var firm any
	_ = json.Unmarshal([]byte(p.done.op.FirmValues), &firm) // There may be none.
	f := p.place(ctx, draft, true)
	if f.Value == nil {
		return false
	}
	value, isFirm := fieldpath.Resolve(firm, f.Value.Path).Get(firm)
	_, isMerged := value.(map[string]any)
	return isFirm && !isMerged
}
