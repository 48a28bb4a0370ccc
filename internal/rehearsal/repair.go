package rehearsal

import (
	"context"
	"fmt"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/repair"
)

// repair writes the repairs that the evidence calls for, once they have been tried in the sandbox.
func (r *rehearsal) repair(ctx context.Context, evidence *gate.Evidence) (*finding.Repairs, error) {
	plan, err := repair.For(evidence)
	if err != nil || plan.IsEmpty() {
		return nil, err
	}
	r.env.Progress("trying the repairs")
	again, err := r.rehearse(ctx, plan)
	if err != nil {
		return nil, fmt.Errorf("trying the repairs: %w", err)
	}
	repairs := &finding.Repairs{Passes: true}
	for _, draft := range rules.Run(again) {
		if draft.Severity != finding.Note {
			repairs.Remaining = append(repairs.Remaining, draft.Message)
		}
		repairs.Passes = repairs.Passes && draft.Severity != finding.Error
	}
	repairs.Steps, err = plan.Write(r.request.FixDir, r.request.Cluster.Target.Connection)
	return repairs, err
}
