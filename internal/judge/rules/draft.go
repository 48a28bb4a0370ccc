package rules

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// Draft is a finding that has yet to be judged, and to be given its place in the chart.
type Draft struct {
	finding.Finding
	// At is the object to point at, and Path the field in it. OnKey points at the field's name.
	At    *render.Object
	Path  fieldpath.Path
	OnKey bool
	// Setting is a value to point at, in place of the object.
	Setting *evidence.Setting
	// HelmError is an error of Helm's that names its own place.
	HelmError string
	// SchemaFile is Helm's name for a file to be named at the end of Schema.
	SchemaFile string

	// By names the policy or webhook that has denied the object.
	By string

	// Explains is the journal's entry that the finding is about, if there is one.
	Explains *evidence.Entry
	// Lack is the broken reference that it is about, which a later release may yet mend.
	Lack *evidence.Lack
	// Excuses says why the real cluster might accept what the sandbox refused, so that this is no error.
	Excuses bool
	// Echoes is an earlier entry from which this follows. It is left out if that has as grave a finding.
	Echoes *evidence.Entry
	// KeepsSeverity is set where the change does not bring the harm about, so that no policy makes it fail.
	KeepsSeverity bool
}

// about starts a finding on a field of an object, or with no path on the whole of it.
func about(severity finding.Severity, object *render.Object, path fieldpath.Path, format string, args ...any) Draft {
	draft := Draft{At: object, Path: path}
	draft.Severity, draft.Field, draft.Message = severity, path.String(), fmt.Sprintf(format, args...)
	if named := evidence.Identify(object.Stated); named.Kind != "" {
		draft.Object, draft.Message = &named, named.String()+": "+draft.Message
	}
	// These are in no file of this chart.
	if object.Phase == render.PhaseStored || object.Phase == render.PhaseRecord ||
		object.Phase == render.PhaseNamespace {
		draft.At = nil
	}
	return draft
}

// refused starts an error on a refused request, with the refusal as its detail.
func refused(entry *evidence.Entry, path fieldpath.Path, format string, args ...any) Draft {
	return about(finding.Error, entry.Object, path, format, args...).detail(entry.Refusal)
}

func atName() fieldpath.Path {
	return fieldpath.Keys("metadata", "name")
}

func general(severity finding.Severity, format string, args ...any) Draft {
	return Draft{Finding: finding.Finding{Severity: severity, Message: fmt.Sprintf(format, args...)}}
}

// Prominently keeps a note from being folded away.
func (d Draft) Prominently() Draft {
	d.Prominent = true
	return d
}

func (d Draft) hint(format string, args ...any) Draft {
	d.Hint = strings.TrimSpace(d.Hint + "\n" + fmt.Sprintf(format, args...))
	return d
}

// remedy is the hint in the deployer's own words, or else in Helm's.
func (d Draft) remedy(term, format string, args ...any) Draft {
	return d.hint("%s", cmp.Or(term, fmt.Sprintf(format, args...)))
}

func (d Draft) detail(text string) Draft {
	d.Detail = strings.TrimSpace(text)
	return d
}

func (d Draft) excuse(severity finding.Severity) Draft {
	d.Severity, d.Excuses = severity, true
	return d
}

// some joins the first few of a list, and counts the rest.
func some(items []string, shown int) string {
	if len(items) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// kubectlName is an object as kubectl's arguments, such as "deployment.apps web -n demo".
func kubectlName(object *unstructured.Unstructured) string {
	name := strings.ToLower(object.GroupVersionKind().GroupKind().String()) + " " + object.GetName()
	if object.GetNamespace() != "" {
		name += " -n " + object.GetNamespace()
	}
	return name
}

// helmName is the release as Helm's arguments, such as "shop -n retail".
func helmName(e *inquiry) string {
	return e.Options.Release + " -n " + e.Options.StorageNamespace
}
