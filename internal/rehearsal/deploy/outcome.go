package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy/schedule"
	"github.com/chartcheck/chartcheck/render"
)

// Turn says how much of an operation is to be done. A controller may get part of the way at its first try.
type Turn struct {
	// Only, unless it is nil, are the objects to write. Helm then does not run.
	Only sets.Set[finding.Object]
	// Done are those of earlier turns.
	Done sets.Set[finding.Object]
	// Earlier are the objects that a Sync had at the base.
	Earlier []*render.Object
	// HasLetGo reports whether another owner does not mean to keep an object, as far as is known. It may be nil.
	HasLetGo func(owner, object finding.Object) bool
	// IsFinal says that nothing will upgrade the release afterwards.
	IsFinal bool
}

// Takes reports whether an object is for this turn.
func (t Turn) Takes(object *render.Object) bool {
	return !t.Done.Has(NameOf(object)) && (t.Only == nil || t.Only.Has(NameOf(object)))
}

// NameOf names an object at any version.
func NameOf(object *render.Object) finding.Object {
	name := evidence.Identify(object.Stated)
	name.APIVersion = ""
	return name
}

// Outcome is what came of an operation, beside its journal.
type Outcome struct {
	// Main is its chart, or of several the first or the one that failed. It is empty if there is none.
	Main *Made
	// Objects are those of a Sync, and Made has what each was made from.
	Objects []*render.Object
	Made    map[*render.Object]*Made
	// Applied are the objects that a controller leaves written, however the operation ends.
	Applied sets.Set[finding.Object]
	// Former are the objects as the last deploy stated them.
	Former []*render.Object
	// Withheld is the reason why the controller does not do what the plan asks.
	Withheld string
}

// MadeOf returns what an object, which may be nil, was made from.
func (out *Outcome) MadeOf(object *render.Object) *Made {
	if made := out.Made[object]; made != nil || object == nil {
		return cmp.Or(made, out.Main)
	}
	// A hook of several events, and an object to prune, are copies.
	for other, made := range out.Made {
		if other.Text == object.Text && other.Template == object.Template {
			return made
		}
	}
	return out.Main
}

// With adds what the objects of earlier turns were made from.
func (out *Outcome) With(earlier map[*render.Object]*Made) *Outcome {
	if out.Made != nil {
		maps.Copy(out.Made, earlier)
	}
	return out
}

// Output is what the rules may know of it, beside the journal.
func (out *Outcome) Output(op plan.Op, journal []*evidence.Entry) (output evidence.Output) {
	if out.Main.Run != nil {
		output = outputOf(out.Main.Chart, out.Main.Run)
	}
	if output.Former = out.Former; op.Sync == nil {
		return output
	}
	output.Manifest, output.Hooks, output.UnknownHooks = "", nil, nil
	for object, made := range out.Made {
		if made.Run != nil && slices.Contains(made.Run.Dropped, object) ||
			op.Sync.Waves != nil && slices.Contains(out.Objects, object) && schedule.HasUnknownHook(object.Stated) {
			output.UnknownHooks = append(output.UnknownHooks, object)
		}
	}
	slices.SortFunc(output.UnknownHooks, func(a, b *render.Object) int { return cmp.Compare(a.Text, b.Text) })
	output.ServerSide = op.Sync.Stages != nil || slices.Contains(op.Sync.Waves.Options, "ServerSideApply=true")
	output.Upgrade = slices.ContainsFunc(journal, func(entry *evidence.Entry) bool {
		return entry.Before != nil && !entry.Phase.IsHook() && entry.Stated.GetKind() != "Namespace"
	})
	return output
}

// Manifest is the objects of a Sync as YAML.
func (out *Outcome) Manifest() string {
	var manifest strings.Builder
	for _, object := range out.Objects {
		text, _ := yaml.Marshal(object.Stated.Object) // It was read from YAML.
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s", object.Template, text)
	}
	return manifest.String()
}
