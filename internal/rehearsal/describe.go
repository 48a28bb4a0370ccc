package rehearsal

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

// describe says what the deploy did, apart from its faults.
func (r *rehearsal) describe(evidence *gate.Evidence) {
	r.result.Action = "install"
	if evidence.Run.Upgrade {
		r.result.Action = "upgrade"
	}
	changes, objects := &finding.Changes{}, sets.New[finding.Object]()
	var diff strings.Builder
	for _, step := range evidence.Steps {
		if step.Phase != render.PhaseStored && step.Phase != render.PhaseRecord && step.Phase != render.PhaseNamespace && step.Verb != render.VerbDelete {
			objects.Insert(rules.Identify(step.Stated))
		}
		if !step.Succeeded() || step.Phase != render.PhaseManifest && step.Phase != render.PhaseStored && step.Phase != render.PhaseCRDs {
			continue
		}
		switch name := rules.Identify(step.Stated); {
		case step.Before == nil && step.Stored == nil:
			continue
		case step.Before == nil:
			changes.Created = append(changes.Created, name)
		case step.Stored == nil:
			changes.Deleted = append(changes.Deleted, name)
		case fields.Equal(step.Before, step.Stored):
			changes.Unchanged++
		default:
			changes.Changed = append(changes.Changed, name)
		}
		if r.request.Diff {
			diff.WriteString(fields.Diff(step.Before, step.Stored))
		}
	}
	r.result.Objects, r.result.Diff = objects.Len(), diff.String()
	if evidence.Run.Upgrade && evidence.Run.Err == nil {
		r.result.Changes = changes
	}
	if r.request.ShowManifest {
		r.result.Manifest = manifestOf(evidence.Run)
	}
}

// manifestOf puts the hooks before the manifest, as Helm's dry run does.
func manifestOf(run *render.Run) string {
	var text strings.Builder
	for _, hook := range run.Hooks {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", hook.Template, hook.Text)
	}
	return text.String() + run.Manifest
}
