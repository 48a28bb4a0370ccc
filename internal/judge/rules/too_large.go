package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

func tooLarge() rule {
	return rule{eachStep: checkTooLarge, Rule: finding.Rule{
		Name:    "too-large",
		Summary: "An object or the release record is over the size limit.",
		Meaning: `Helm stores the files of the chart, the values and the manifest, compressed, in one Secret, which may
hold 1 MiB. Files of subcharts are not stored. etcd takes about 1.5 MiB for one object.`,
		Fix: `List large files in .helmignore, or move large files and CRDs to a subchart.`,
	}}
}

func isTooLarge(step *gate.Step) bool {
	return step.HasFault(refusal.TooLarge) || step.Phase == render.PhaseRecord && step.Refusal != nil && strings.Contains(step.Refusal.Error(), "Too long: ") &&
		strings.Contains(step.Refusal.Error(), "1048576")
}

func checkTooLarge(d *deploy, step *gate.Step) []Draft {
	if !isTooLarge(step) {
		return nil
	}
	if step.Phase != render.PhaseRecord {
		return []Draft{about(finding.Error, step.Object, nil, "%s", step.Faults[0].Message).detail(step.Refusal)}
	}
	files := slices.DeleteFunc(slices.Clone(d.Chart.Files), func(file render.File) bool { return strings.HasPrefix(file.Name, "charts/") })
	slices.SortStableFunc(files, func(a, b render.File) int { return len(b.Data) - len(a.Data) })
	var largest []string
	for _, file := range files[:min(len(files), 3)] {
		largest = append(largest, fmt.Sprintf("%s (%d kB)", file.Name, len(file.Data)/1000))
	}
	return []Draft{about(finding.Error, step.Object, nil, "the release record is over the 1 MiB that a %s may hold", step.Stated.GetKind()).
		detail(step.Refusal).hint("it holds the manifest (%d kB) and the chart's files; the largest are %s", len(d.Run.Manifest)/1000, strings.Join(largest, ", "))}
}
