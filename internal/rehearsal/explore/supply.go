package explore

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// A switch lacks only a value if a made-up one, in a place that the chart leaves empty for it, fills the
// field at fault. A field that no value fills is one that the template never writes.

// suspect is the object of a finding, in the rendering of a variant.
type suspect struct {
	*unstructured.Unstructured
	variant  variant
	template string
	// index is among the template's contents.
	index int
	field fieldpath.Path
}

// contents are a file's documents, and the items of those that are lists.
func (f *file) contents() (all []*unstructured.Unstructured) {
	for _, document := range cmp.Or(f, &file{}).objects {
		if all = append(all, document.Stated); document.Stated.IsList() {
			all = append(all, yamldoc.Flatten(document.Stated.Object)...)
		}
	}
	return all
}

func (x *explorer) suspectOf(ctx context.Context, v variant, f finding.Finding) (found suspect, _ bool) {
	files := x.previews.of(ctx, v).files
	for _, template := range slices.Sorted(maps.Keys(files)) {
		for index, object := range files[template].contents() {
			if f.Object == nil || object.GetKind() != f.Object.Kind {
				continue
			}
			s := suspect{object, v, template, index, fieldpath.Resolve(object.Object, f.Field)}
			if object.GetName() == f.Object.Name {
				return s, true
			} else if strings.Contains(object.GetName(), randomLetters[:3]) {
				found = s
			}
		}
	}
	return found, found.Unstructured != nil
}

// lacksOnlyValue reports whether the user could mend a finding by supplying something.
func (x *explorer) lacksOnlyValue(ctx context.Context, v variant, f finding.Finding) bool {
	s, found := x.suspectOf(ctx, v, f)
	if !found {
		return false
	} else if f.Want == finding.WantsObject {
		return x.isNamedByUser(ctx, s)
	}
	if value, _ := s.field.Get(s.Object); isNoBoolean(f, value) && slices.ContainsFunc(v, func(each flip) bool {
		return each.given == false && x.isFedBy(ctx, s, each.path)
	}) {
		return true
	}
	// The server may name a missing field otherwise than the object would.
	stated := s.field
	old, isStated := stated.Get(s.Object)
	for !isStated {
		stated = stated[:len(stated)-1]
		old, isStated = stated.Get(s.Object)
	}
	for values := range x.board.guesses(v, x.board.blanks(v, s.template)) {
		if twin, guessed := x.twinOf(ctx, s, values); twin != nil {
			filled, _ := stated.Get(twin.Object)
			if !reflect.DeepEqual(old, filled) && fills(old, filled) && !x.stillShows(ctx, v, guessed, f) {
				return true
			}
		}
	}
	return false
}

// freeText matches the fields that take any text, where a boolean only lacks its quotes.
var freeText = regexp.MustCompile(
	`(?:^data|^stringData|[lL]abels|[aA]nnotations|\.args|\.command|[sS]elector)[.\[]|\]\.value$`)

// isNoBoolean is true of a field that takes a number or a name. Some charts write false for one that is not set.
func isNoBoolean(f finding.Finding, value any) bool {
	return (value == "true" || value == true && strings.Contains(f.Message, "boolean")) &&
		!freeText.MatchString(f.Field)
}

// twinOf renders an object again with other values. It is nil if that fails, or gives other objects.
func (x *explorer) twinOf(
	ctx context.Context, s suspect, values map[string]any,
) (*unstructured.Unstructured, *rendering) {
	guessed := x.previews.guess(ctx, s.variant, s.template, values)
	if twins := guessed.files[s.template].contents(); guessed.err == nil && s.index < len(twins) &&
		twins[s.index].GetKind() == s.GetKind() {
		return twins[s.index], guessed
	}
	return nil, nil
}

// isFedBy reports whether the field is just what a value says, and the object's own name is not.
func (x *explorer) isFedBy(ctx context.Context, s suspect, value fieldpath.Path) bool {
	values := s.variant.values()
	value.Set(values, placeholder)
	twin, _ := x.twinOf(ctx, s, values)
	if twin == nil {
		return false
	}
	filled, _ := s.field.Get(twin.Object)
	return filled == placeholder && (twin.GetName() == s.GetName() || s.field.String() == "metadata.name")
}

func (x *explorer) stillShows(ctx context.Context, v variant, guessed *rendering, f finding.Finding) bool {
	objects, _ := x.ties.excerpt(x.previews.of(ctx, v), guessed)
	findings, err := x.rehearseExcerpt(ctx, objects)
	return err != nil ||
		slices.ContainsFunc(findings, func(other finding.Finding) bool { return keyOf(other) == keyOf(f) })
}

// isNamedByUser is true of a missing object that the switch leaves to the user: a value beside the switch gives its
// name, or any value does and the chart never made it.
func (x *explorer) isNamedByUser(ctx context.Context, s suspect) bool {
	references := workload.References(s.Unstructured)
	at := slices.IndexFunc(references, func(r workload.Reference) bool { return slices.Equal(r.Path, s.field) })
	makes := func(v variant) bool {
		return at >= 0 && slices.ContainsFunc(x.ties.piecesOf(x.previews.of(ctx, v)), func(made *piece) bool {
			return made.Stated.GetKind() == references[at].Kind && made.Stated.GetName() == references[at].Name
		})
	}
	name, _ := s.field.Get(s.Object)
	feeds := func(value fieldpath.Path) bool { return x.isFedBy(ctx, s, value) }
	return !makes(s.variant) && (slices.ContainsFunc(x.board.namesBeside(s.variant), feeds) ||
		!makes(nil) && slices.ContainsFunc(x.board.holdersOf(name), feeds))
}

var nothing = strings.NewReplacer("%!s(<nil>)", "", "%!d(<nil>)", "", "<nil>", "")

// fills reports whether a field has only gained something.
func fills(old, filled any) bool {
	switch old := old.(type) {
	case nil:
		return true
	case string:
		text, isText := filled.(string)
		return old == "" || isText && strings.ReplaceAll(text, placeholder, "") == nothing.Replace(old)
	case map[string]any:
		entries, _ := filled.(map[string]any)
		for key, value := range old {
			if !fills(value, entries[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := filled.([]any)
		for i, item := range old {
			if i >= len(items) || !fills(item, items[i]) {
				return false
			}
		}
		return true
	}
	return old == filled || old == int64(0)
}
