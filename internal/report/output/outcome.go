package output

import (
	"errors"
	"fmt"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

func isUnchecked(result finding.Result) bool { return result.Verdict == finding.Unchecked }

// isChecked is also true of a result that was cut short with findings.
func isChecked(result finding.Result) bool {
	return !isUnchecked(result) || len(result.Findings) > 0
}

// outcome puts what was not checked before what failed, because the list of faults is then incomplete.
func outcome(results []finding.Result) error {
	unchecked := lists.Filter(results, isUnchecked)
	if len(unchecked) == 0 {
		if slices.ContainsFunc(results, func(result finding.Result) bool { return result.Verdict == finding.Fail }) {
			return ErrFailed
		}
		return nil
	}
	first := unchecked[0]
	oneCause := !slices.ContainsFunc(results, func(result finding.Result) bool { return result.Error != first.Error })
	if oneCause {
		return errors.New(first.Error)
	}
	return fmt.Errorf("%d of %d rehearsals could not be run; the first: %s", len(unchecked), len(results), first.Error)
}
