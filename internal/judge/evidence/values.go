package evidence

import (
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// Values is what did not get from the values into the objects as it was meant to. Each Entry is an index in the
// journal.
type Values struct {
	Unused   []UnusedValue
	Repeated []Setting
	Mangled  []Mangled
	// Forgotten are the last release's values that this upgrade does without, and GivenAgain counts its others.
	Forgotten  []fieldpath.Path
	GivenAgain int
	// SkippedDefaults are new in the chart, would change the objects, and are left out by --reuse-values.
	SkippedDefaults []fieldpath.Path
	Regenerated     []Regenerated
}

// Defaults stands for the chart's own values.yaml.
const Defaults = "the chart's values.yaml"

// Setting is a value, where it is set.
type Setting struct {
	Path fieldpath.Path
	// File is the values file that is meant, or Defaults. If empty, it is the strongest.
	File string
	// Of is an object of the chart, for a deploy that may have several charts.
	Of *render.Object
}

// UnusedValue is a key of the user's that no template reads.
type UnusedValue struct {
	Setting
	// Nearest is the key that it seems to mean, or nil.
	Nearest fieldpath.Path
	// IsShared says that it may be meant for other charts.
	IsShared bool
}

// Mangled is a field that has a value in another form than was meant.
type Mangled struct {
	Entry int
	Field fieldpath.Path
	// Rendered is the text in the field. Value and Meant are set if that stands for a number of the values.
	Rendered, Meant string
	Value           fieldpath.Path
	// NeedsQuotes says that YAML has already lost its form.
	NeedsQuotes bool
}

// Regenerated is a key of a Secret that changes, and that each rendering makes up anew.
type Regenerated struct {
	Entry int
	Key   string
}
