// Package finding holds what chartcheck found, as data. Its JSON keys are a released format.
package finding

import "slices"

// Severity says what a finding means for the real Helm command.
type Severity string

const (
	// Error means that the real Helm command would fail.
	Error Severity = "error"
	// Warning means that it would succeed, but something is lost or will not work.
	Warning Severity = "warning"
	// Note means that something was not checked, or is worth knowing.
	Note Severity = "note"
)

// Compare is positive if s is the graver. The empty severity is below all others.
func (s Severity) Compare(other Severity) int {
	order := []Severity{Note, Warning, Error}
	return slices.Index(order, s) - slices.Index(order, other)
}

// AtLeast reports whether s is as grave as the other, or graver.
func (s Severity) AtLeast(other Severity) bool {
	return s.Compare(other) >= 0
}

// Finding is one fault, or one thing worth knowing.
type Finding struct {
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	// Message is one line that names the object and the fault.
	Message string `json:"message"`
	// Detail is Helm's or the server's own text, whole but for secret values.
	Detail string  `json:"detail,omitempty"`
	Hint   string  `json:"hint,omitempty"`
	Field  string  `json:"field,omitempty"`
	Object *Object `json:"object,omitempty"`
	// Schema says which CRD judged, and whether it was the cluster's or the chart's.
	Schema string `json:"schema,omitempty"`
	// PolicyFile is the file of --objects that has the policy which judged.
	PolicyFile string `json:"policyFile,omitempty"`
	// OnlyHelm is "3" or "4" when both majors ran and only that one has the finding.
	OnlyHelm string `json:"onlyHelm,omitempty"`
	// Set has the flags, quoted for a shell, that show a finding of --explore.
	Set string `json:"set,omitempty"`
	// Prominent is set on a note without which a pass would mislead. Every report shows it.
	Prominent bool `json:"prominent,omitempty"`
	// Identity is the same for the same fault in two results. It is a hash of real names, and never printed.
	Identity string `json:"-"`
	Want     Want   `json:"-"`
	Place
}

// Want is what another cluster may have, and would then not have the finding. Most findings have none.
type Want int

const (
	// WantsCRD is that of the finding's object, which the deploy does not bring.
	WantsCRD Want = iota + 1
	// WantsSetting is the administrator's to choose: the namespaces, classes, IP families and node ports.
	WantsSetting
	// WantsObject is one that the finding's field names.
	WantsObject
)

// Object names a Kubernetes object.
type Object struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// String gives the form used in messages, such as "Widget demo/first".
func (o Object) String() string {
	switch {
	case o.Name == "":
		return o.Kind
	case o.Namespace == "":
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Place is where the author must edit.
type Place struct {
	Source *Source `json:"source,omitempty"`
	Value  *Value  `json:"value,omitempty"`
	// Template is the place in a chart that the user cannot edit. Source is then a file of their own.
	Template *Source `json:"template,omitempty"`
	// Rendered stands in for the excerpt when Source has no line.
	Rendered []RenderedLine `json:"rendered,omitempty"`
}

// Source is a file of the chart, and the line in it when that is known.
type Source struct {
	// File is relative to the working folder. Inside an archive it continues the archive's path.
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Column and EndColumn count runes of Excerpt from 1; EndColumn is one past the span.
	Column    int `json:"column,omitempty"`
	EndColumn int `json:"endColumn,omitempty"`
	// Excerpt is the text of Line.
	Excerpt string `json:"excerpt,omitempty"`
	// RenderedAs is what a template action in the span produced.
	RenderedAs string `json:"renderedAs,omitempty"`
}

// Value is where a template's value was set.
type Value struct {
	// File is empty when the value came from a --set flag.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Path string `json:"path"`
}

// RenderedLine is a line of a rendered document.
type RenderedLine struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
	// Marked is set on the line that the finding is about.
	Marked bool `json:"marked,omitempty"`
}

// Rule documents one kind of finding.
type Rule struct {
	Name string
	// Summary is one line.
	Summary string
	// Meaning and Fix are paragraphs of Markdown that also read well as plain text.
	Meaning string
	Fix     string
}
