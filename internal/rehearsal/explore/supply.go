package explore

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// A switch lacks only a value if a made-up one, in a place that the chart leaves empty for it, fills the
// field at fault. A field that no value fills is one that the template never writes.

// lacksOnlyValue reports whether the user could mend a finding by supplying something.
func (x *explorer) lacksOnlyValue(ctx context.Context, v variant, f finding.Finding) bool {
	now := x.previews.of(ctx, v)
	at := slices.IndexFunc(now.objects(), func(o *render.Object) bool {
		return f.Object != nil && o.Stated.GetKind() == f.Object.Kind && o.Stated.GetName() == f.Object.Name
	})
	if at < 0 {
		// Its name is random, or it is in a list.
		at = slices.IndexFunc(now.objects(), func(o *render.Object) bool {
			return f.Object != nil && o.Stated.GetKind() == f.Object.Kind && strings.Contains(o.Stated.GetName(), "rrr")
		})
	}
	if at < 0 || now.files[now.objects()[at].Template] == nil {
		return false
	}
	object := now.objects()[at]
	field := fieldpath.Resolve(object.Stated.Object, f.Field)
	if f.Want == finding.WantsObject {
		return x.isNamedByUser(ctx, v, object, field)
	}
	old, _ := field.Get(object.Stated.Object)
	for values := range x.board.guesses(v, x.board.blanks(v, object.Template)) {
		twin, guessed := x.twinOf(ctx, v, object, values)
		if twin == nil {
			continue
		}
		filled, _ := field.Get(twin.Stated.Object)
		if !reflect.DeepEqual(old, filled) && fills(old, filled) && !x.stillShows(ctx, now, guessed, twin, f) {
			return true
		}
	}
	return false
}

// twinOf renders an object again with other values. It is nil if that fails, or gives other objects.
func (x *explorer) twinOf(
	ctx context.Context, v variant, object *render.Object, values map[string]any,
) (*render.Object, *rendering) {
	guessed := x.previews.guess(ctx, v, object.Template, values)
	index := slices.Index(x.previews.of(ctx, v).files[object.Template].objects, object)
	if twins := guessed.files[object.Template]; guessed.err == nil && twins != nil && index < len(twins.objects) &&
		twins.objects[index].Stated.GetKind() == object.Stated.GetKind() {
		return twins.objects[index], guessed
	}
	return nil, nil
}

func (x *explorer) stillShows(ctx context.Context, now, guessed *rendering, twin *render.Object, f finding.Finding) bool {
	mixed := &rendering{files: map[string]*file{}, crds: now.crds}
	for name, rendered := range now.files {
		if mixed.files[name] = rendered; name == twin.Template {
			mixed.files[name] = guessed.files[name]
		}
	}
	objects, _ := x.ties.excerpt(now, mixed)
	findings, err := x.rehearseExcerpt(ctx, objects)
	return err != nil || slices.ContainsFunc(findings, func(other finding.Finding) bool { return keyOf(other) == keyOf(f) })
}

// isNamedByUser is true of a missing object that the switch leaves to the user: a value beside the switch gives its
// name, or any value does and the chart never made it.
func (x *explorer) isNamedByUser(ctx context.Context, v variant, object *render.Object, field fieldpath.Path) bool {
	name, _ := field.Get(object.Stated.Object)
	makes := func(v variant) bool {
		return slices.ContainsFunc(x.ties.piecesOf(x.previews.of(ctx, v)), func(made *piece) bool {
			return made.Stated.GetName() == name && slices.ContainsFunc(newPiece(object, object.Stated).references,
				func(r workload.Reference) bool { return slices.Equal(r.Path, field) && r.Kind == made.Stated.GetKind() })
		})
	}
	if makes(v) {
		return false
	} else if !makes(nil) && x.board.hasText(name) {
		return true
	}
	for _, path := range x.board.namesBeside(v) {
		values := v.values()
		path.Set(values, placeholder)
		if twin, _ := x.twinOf(ctx, v, object, values); twin != nil && twin.Stated.GetName() == object.Stated.GetName() {
			if renamed, _ := field.Get(twin.Stated.Object); renamed == placeholder {
				return true
			}
		}
	}
	return false
}

// failingAction is the last place in an error of Go's templates, or of Helm 4's account of one.
var failingAction = regexp.MustCompile(`([^\s:"(]+/templates/[^\s:"]+):(\d+)`)

// mendsRender reports whether a variant that does not render would with one more value.
func (x *explorer) mendsRender(ctx context.Context, v variant, failed *rendering) bool {
	template, line := failed.broken, ""
	if places := failingAction.FindAllStringSubmatch(failed.err.Error(), -1); template == "" && places != nil {
		template, line = places[0][1], x.sourceLine(places[len(places)-1])+failed.err.Error()
	}
	// Another value may only lead past the fault.
	blanks := slices.DeleteFunc(x.board.blanks(v, template), func(path fieldpath.Path) bool {
		return line != "" && !strings.Contains(line, path[len(path)-1].Key)
	})
	for values := range x.board.guesses(v, blanks) {
		guessed := x.previews.guess(ctx, v, template, values)
		switch {
		case guessed.err == nil && (line != "" || guessed.files[template] != nil && holdsPlaceholder(guessed.files[template])):
			return true
		case guessed.err != nil && line != "" && lastPlace(guessed.err) != lastPlace(failed.err) && lastPlace(guessed.err) != "":
			// It has got further.
			return true
		}
	}
	return false
}

func holdsPlaceholder(rendered *file) bool {
	return slices.ContainsFunc(rendered.objects, func(o *render.Object) bool { return strings.Contains(o.Text, placeholder) })
}

func lastPlace(failure error) (place string) {
	for _, place = range failingAction.FindAllString(failure.Error(), -1) {
	}
	return place
}

func (x *explorer) sourceLine(place []string) string {
	number, _ := strconv.Atoi(place[2])
	for _, source := range x.Chart.Sources {
		if lines := strings.Split(string(source.Data), "\n"); source.Name == place[1] && number > 0 && number <= len(lines) {
			return lines[number-1]
		}
	}
	return ""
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
