// Package rules turns the evidence of a deploy into findings. Each rule has a file, which holds
// its documentation too.
package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

// Draft is a finding that has yet to be given its place in the chart.
type Draft struct {
	finding.Finding
	// At is the object to point at, and Path the field in it. OnKey points at the field's name.
	At    *render.Object
	Path  fieldpath.Path
	OnKey bool
	// HelmError is an error of Helm's that names its own place.
	HelmError string
	// SchemaFile is Helm's name for a file to be named at the end of Schema.
	SchemaFile string
}

// A rule has check, eachStep or neither: preflight and the rehearsal report some themselves.
type rule struct {
	finding.Rule
	check    func(*deploy) []Draft
	eachStep func(*deploy, *gate.Step) []Draft
}

func rules() []rule {
	return []rule{
		invalidChart(), renderFailed(), storedRelease(), invalidManifest(), unknownKind(), missingNamespace(), notOwned(),
		alreadyExists(), forbidden(), invalidObject(), unknownField(), immutableField(), fieldConflict(), policyDenied(), tooLarge(),
		duplicateKey(), deprecatedAPI(), lostInMerge(), destructiveDelete(), serverWarning(), unservedGroup(),
		podRefused(), missingStorageClass(), webhookUnreachable(), unknownHook(), crdNameConflict(), staleCRD(), crdLeftovers(), crdHarmsObjects(),
		crdBreakingChange(), strandedRelease(), webhookNotCalled(), notChecked(), adminRights(),
	}
}

// Rules documents every rule, by name.
func Rules() []finding.Rule {
	var all []finding.Rule
	for _, each := range rules() {
		all = append(all, each.Rule)
	}
	slices.SortFunc(all, func(a, b finding.Rule) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Run returns the findings of a deploy: those of its steps in Helm's order, then the others.
func Run(evidence *gate.Evidence) []Draft {
	d := newDeploy(evidence)
	all := rules()
	var drafts []Draft
	type sameness struct {
		rule, message string
	}
	seen := map[sameness]bool{}
	add := func(name string, found []Draft) {
		for _, draft := range found {
			if draft.Rule == "" {
				draft.Rule = name
			}
			// A hook is refused alike for each of its events, and a CRD may be shipped twice.
			if key := (sameness{rule: draft.Rule, message: draft.Message}); !seen[key] {
				seen[key], drafts = true, append(drafts, draft)
			}
		}
	}
	for _, step := range d.Steps {
		for _, each := range all {
			if each.eachStep != nil {
				add(each.Name, each.eachStep(d, step))
			}
		}
	}
	for _, each := range all {
		if each.check != nil {
			add(each.Name, each.check(d))
		}
	}
	return drafts
}

// Identify names an object for a report.
func Identify(object *unstructured.Unstructured) finding.Object {
	return finding.Object{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// about starts a finding on a field of an object, or with no path on the whole of it.
func about(severity finding.Severity, object *render.Object, path fieldpath.Path, format string, args ...any) Draft {
	draft := Draft{At: object, Path: path}
	draft.Severity, draft.Field, draft.Message = severity, path.String(), fmt.Sprintf(format, args...)
	if named := Identify(object.Stated); named.Kind != "" {
		draft.Object, draft.Message = &named, named.String()+": "+draft.Message
	}
	// These are in no file of this chart.
	if object.Phase == render.PhaseStored || object.Phase == render.PhaseRecord || object.Phase == render.PhaseNamespace {
		draft.At = nil
	}
	return draft
}

func general(severity finding.Severity, format string, args ...any) Draft {
	return Draft{Finding: finding.Finding{Severity: severity, Message: fmt.Sprintf(format, args...)}}
}

func (d Draft) hint(format string, args ...any) Draft {
	d.Hint = strings.TrimSpace(d.Hint + "\n" + fmt.Sprintf(format, args...))
	return d
}

func (d Draft) detail(err error) Draft {
	d.Detail = strings.TrimSpace(err.Error())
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
