package rehearsal

import (
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/ties"
)

// order is what the releases so far mean for the others.
type order struct {
	// changes leave out what only version labels and checksums differ in.
	changes  []ties.Change
	failures []failure
	lacks    []lack
}

// failure is a release that would not be deployed.
type failure struct {
	ties.Supply
	// isUnreported says that it has no result of its own, which would raise the exit status.
	isUnreported bool
}

// lack is a finding on a missing kind or namespace.
type lack struct {
	thing   ties.Thing
	finding *finding.Finding
}

func (o *order) noteFailure(e *evidence.Evidence, isUnreported bool) {
	o.failures = append(o.failures, failure{ties.SupplyOf(e), isUnreported})
}

// block ends the result of a release that needs a failed one, as its faults may only follow from that.
func (o *order) block(done *played) bool {
	if len(o.failures) == 0 || done.op.Action != plan.Deploy {
		return false
	}
	needs, result := ties.NeedsOf(statedIn(done.Journal), done.Options.Namespace, nil), &done.result
	for _, failed := range o.failures {
		thing, isNeeded := failed.NeededBy(done.Evidence, needs)
		if !isNeeded || slices.ContainsFunc(o.changes, func(c ties.Change) bool { return c.Removes(thing) }) {
			continue
		} else if failed.isUnreported {
			result.Error = fmt.Sprintf("it needs %s, which may come from release %s, whose chart could not be tried",
				thing, failed.Release)
		} else {
			result.Reason = fmt.Sprintf("it is blocked by release %s, from which it needs %s", failed.Release, thing)
		}
		result.Changes, result.Diff, done.isSound = nil, "", false
		result.Judge(false)
		o.noteFailure(done.Evidence, false)
		return true
	}
	return false
}

// note takes in a release that has its verdict. The drafts are those of its findings.
func (o *order) note(done *played, drafts []rules.Draft, changes []ties.Change) {
	for _, change := range changes {
		if calm, _ := fields.WithoutChurn(change.Before, change.After); !fields.Equal(calm, change.After) {
			o.changes = append(o.changes, change)
		}
	}
	supply := ties.SupplyOf(done.Evidence)
	var left []lack
	for _, earlier := range o.lacks {
		if supply.Has(earlier.thing) {
			rules.BroughtLater(earlier.finding, supply.Release)
		} else {
			left = append(left, earlier)
		}
	}
	o.lacks = left
	for i, draft := range drafts {
		if thing, lacks := ties.Lack(draft.Explains); lacks && done.op.Action == plan.Deploy {
			o.lacks = append(o.lacks, lack{thing, &done.result.Findings[i]})
		}
	}
	if !done.isSound && done.result.Verdict == finding.Fail && done.op.Action == plan.Deploy {
		o.noteFailure(done.Evidence, false)
	}
}
