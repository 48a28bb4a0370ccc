package rules

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

func invalidChart() rule {
	return rule{
		name:    "invalid-chart",
		summary: "Helm cannot load the chart or its values.",
		meaning: `Chart.yaml, a values file or the archive does not parse, or a declared subchart is missing.
Nothing else can be checked until Helm can load the chart.`,
		fix: `Mend the line shown. For a missing subchart run "helm dependency build", or pass
--dependency-update.`,
	}
}

// LoadFailure is the finding for a chart that exists and that Helm would refuse.
func LoadFailure(err error) Draft {
	// Without these words of Helm 4's, a report shows the fault once for both majors.
	message := strings.Replace(firstLine(err.Error()), "cannot unmarshal yaml document: ", "", 1)
	draft := general(finding.Error, "%s", message).detail(err.Error())
	draft.Rule, draft.HelmError = invalidChart().name, err.Error()
	return draft
}
