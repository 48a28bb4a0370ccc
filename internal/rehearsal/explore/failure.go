package explore

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// isRefusal is true of the chart's own no: by fail, by required or by its schema.
func isRefusal(failure string) bool {
	return strings.Contains(failure, "execution error at (") ||
		strings.Contains(failure, "don't meet the specifications")
}

// failingAction matches the places in an error of Go's templates, the outermost first.
var failingAction = regexp.MustCompile(`([^\s:"(]+/templates/[^\s:"]+):(\d+)(?::\d+)?`)

// mendsRender reports whether a variant that does not render would get further with one more value.
func (x *explorer) mendsRender(ctx context.Context, v variant, failed *rendering) bool {
	if failed.broken != "" {
		return x.mendsYAML(ctx, v, failed.broken)
	}
	places := failingAction.FindAllStringSubmatch(failed.err.Error(), -1)
	if places == nil {
		return false
	}
	template, last := places[0][1], places[len(places)-1]
	named := failed.err.Error()
	for _, place := range places {
		named += x.linesBehind(place[1], place[2])
	}
	// A value that the failing lines do not name could only lead around the fault.
	blanks := lists.Filter(x.board.blanks(v, template), func(path fieldpath.Path) bool {
		return strings.Contains(named, path[len(path)-1].Key)
	})
	for values := range x.board.guesses(v, blanks) {
		err := x.previews.guess(ctx, v, template, values).err
		if err == nil || !strings.Contains(err.Error(), last[0]) {
			return true
		}
	}
	return false
}

// mendsYAML takes only a value that the template then prints.
func (x *explorer) mendsYAML(ctx context.Context, v variant, template string) bool {
	hasValue := func(object *render.Object) bool { return strings.Contains(object.Text, placeholder) }
	for values := range x.board.guesses(v, x.board.blanks(v, template)) {
		guessed := x.previews.guess(ctx, v, template, values)
		if rendered := guessed.files[template]; guessed.err == nil && rendered != nil &&
			slices.ContainsFunc(rendered.objects, hasValue) {
			return true
		}
	}
	return false
}

var variable = regexp.MustCompile(`\$\w+`)

// linesBehind returns a template's line, and those that set its variables.
func (x *explorer) linesBehind(template, line string) (text string) {
	number, _ := strconv.Atoi(line)
	for _, source := range x.Chart.Sources {
		if source.Name != template {
			continue
		}
		lines := strings.Split(string(source.Data), "\n")
		text = lines[min(max(number, 1), len(lines))-1]
		for _, name := range variable.FindAllString(text, -1) {
			assignment := regexp.MustCompile(regexp.QuoteMeta(name) + ` *:?=`)
			text += strings.Join(lists.Filter(lines, assignment.MatchString), "\n")
		}
	}
	return text
}
