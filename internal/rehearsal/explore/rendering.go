package explore

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// rendering is what a variant gives without a cluster.
type rendering struct {
	// files are by template. Two renderings share those that are equal.
	files      map[string]*file
	crds       []*render.Object
	unrendered []evidence.Unrendered
	err        error
	// broken names the template whose text is no YAML, if that is the error.
	broken string
}

type file struct {
	objects []*render.Object
	// manglings counts what looks like a value that was rendered as something else.
	manglings int
}

var mangling = regexp.MustCompile(`%!|<nil>|e\+\d\d`)

func newFile(template, text string) *file {
	return &file{render.Objects(template, text), len(mangling.FindAllStringIndex(text, -1))}
}

func (r *rendering) manglings() (count int) {
	for _, rendered := range r.files {
		count += rendered.manglings
	}
	return count
}

func (r *rendering) isSame(other *rendering) bool {
	return maps.Equal(r.files, other.files) && len(r.crds) == len(other.crds)
}

// differsOnlyIn reports whether each line that differs has the last key of a path, in both.
func (r *rendering) differsOnlyIn(other *rendering, path fieldpath.Path) bool {
	key := path[len(path)-1].Key + ": "
	isAlike := func(a, b string) bool {
		ours, _, hasKey := strings.Cut(a, key)
		return a == b || hasKey && strings.HasPrefix(b, ours+key)
	}
	return maps.EqualFunc(r.files, other.files, func(a, b *file) bool {
		return a == b || slices.EqualFunc(a.objects, b.objects, func(a, b *render.Object) bool {
			return slices.EqualFunc(strings.Split(a.Text, "\n"), strings.Split(b.Text, "\n"), isAlike)
		})
	})
}

func (r *rendering) objects() []*render.Object {
	all := slices.Clone(r.crds)
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		all = append(all, r.files[name].objects...)
	}
	return all
}

// over completes a rendering of some templates with the others of an earlier one.
func (r *rendering) over(earlier *rendering, templates sets.Set[string]) *rendering {
	whole := *r
	whole.files = map[string]*file{}
	maps.Copy(whole.files, earlier.files)
	for name := range templates {
		if delete(whole.files, name); r.files[name] != nil {
			whole.files[name] = r.files[name]
		}
	}
	whole.unrendered = append(lists.Filter(earlier.unrendered, func(each evidence.Unrendered) bool {
		return !templates.Has(each.Template)
	}), r.unrendered...)
	return &whole
}
