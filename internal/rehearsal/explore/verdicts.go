package explore

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
)

// verdicts is what has been made of the findings so far.
type verdicts struct {
	known, found []finding.Finding
	// settled are the findings that need no second look, by their keys.
	settled sets.Set[string]
	// excused has, by a finding's key, the variants in which it is no fault. In others it may be one.
	excused map[string][]variant
	// screened is by the text of an excerpt, and rehearsed by the variant.
	screened  map[[32]byte][]finding.Finding
	rehearsed map[string][]finding.Finding
	// unrendered are the objects that a note has named.
	unrendered sets.Set[finding.Object]
	lacks      []lackingCRD
}

type lackingCRD struct {
	kind    schema.GroupKind
	variant variant
}

func newVerdicts(known []finding.Finding) verdicts {
	v := verdicts{
		known: known, settled: sets.New[string](), excused: map[string][]variant{},
		unrendered: sets.New[finding.Object](),
		screened:   map[[32]byte][]finding.Finding{}, rehearsed: map[string][]finding.Finding{},
	}
	for _, f := range known {
		v.settled.Insert(keyOf(f))
	}
	return v
}

func keyOf(f finding.Finding) string {
	return f.Identity + f.Message
}

func (v *verdicts) isSettled(in variant, f finding.Finding) bool {
	return v.settled.Has(keyOf(f)) ||
		slices.ContainsFunc(v.excused[keyOf(f)], func(excused variant) bool { return excused.isWithin(in) })
}

// has is also true of the same line's fault in an object of another name or kind.
func (v *verdicts) has(f finding.Finding) bool {
	return slices.ContainsFunc(slices.Concat(v.known, v.found), func(other finding.Finding) bool {
		return isSameFault(f, other)
	})
}

func isSameFault(a, b finding.Finding) bool {
	if a.Source == nil || b.Source == nil || a.Source.Line == 0 || a.Severity == finding.Note {
		return a.Rule == b.Rule && a.Message == b.Message
	}
	return a.Rule == b.Rule && a.Severity == b.Severity && a.Source.File == b.Source.File &&
		a.Source.Line == b.Source.Line && gist(a) == gist(b) &&
		cmp.Or(a.Value, &finding.Value{}).Path == cmp.Or(b.Value, &finding.Value{}).Path
}

var particulars = regexp.MustCompile(`"[^"]*"|\S*[/\d]\S*`)

// gist is what a finding says of its field, whatever the object and the value. Helm's own errors have none.
func gist(f finding.Finding) string {
	if f.Object == nil {
		return ""
	}
	lastKey := f.Field[strings.LastIndexAny(f.Field, ".]")+1:]
	text := strings.TrimPrefix(f.Message, f.Object.String())
	return lastKey + particulars.ReplaceAllString(strings.NewReplacer(f.Field, "", f.Object.Kind, "").Replace(text), "")
}

func (v *verdicts) add(in variant, f finding.Finding) {
	if f.Set = in.String(); !v.has(f) {
		v.found = append(v.found, f)
	}
}

// noteLack makes a note of an error that another cluster would not give.
func (v *verdicts) noteLack(in variant, f finding.Finding) {
	note := rules.NotChecked("this switch needs another cluster: %s", f.Message).Finding
	if f.Want == finding.WantsCRD && !v.has(note) {
		kind := schema.FromAPIVersionAndKind(f.Object.APIVersion, f.Object.Kind)
		v.lacks = append(v.lacks, lackingCRD{kind.GroupKind(), in})
	}
	note.Object, note.Want, note.Hint, note.Identity = f.Object, f.Want, f.Hint, f.Identity
	v.add(in, note)
}

func (v *verdicts) noteUnrendered(in variant, given, objects []evidence.Unrendered) {
	for _, each := range given {
		v.unrendered.Insert(each.Object)
	}
	objects = slices.DeleteFunc(slices.Clone(objects), func(each evidence.Unrendered) bool {
		return v.unrendered.Has(each.Object)
	})
	for _, each := range objects {
		v.unrendered.Insert(each.Object)
	}
	for _, draft := range rules.Unrendered(objects) {
		v.add(in, draft.Finding)
	}
}
