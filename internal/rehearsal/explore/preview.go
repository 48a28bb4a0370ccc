package explore

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/rehearsal/unrendered"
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

// memo works out the value of each key once. It is safe for concurrent use.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, compute func() V) V {
	once, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	return once.(func() V)()
}

// previews renders variants. It is safe for concurrent use.
type previews struct {
	request Request
	read    *reads.Chart
	needs   map[string]sets.Set[string]

	engines    memo[string, engine]
	renderings memo[string, *rendering]
	files      memo[[2]string, *file]
	sources    memo[string, []byte]
}

// engine renders the variants that have the same subcharts.
type engine struct {
	*render.Run
	questions unrendered.Questions
	err       error
}

// choosing are the flips that its engine is made for.
func (v variant) choosing() variant {
	return lists.Filter(v, func(f flip) bool { return f.choosesSubcharts || len(f.supplied) > 0 })
}

func (p *previews) engineOf(ctx context.Context, v variant) engine {
	return p.engines.get(v.choosing().String(), func() (e engine) {
		r := p.request
		e.Run, e.err = render.Preview(ctx, r.Helm, r.Chart.With(v.choosing().values()), r.Options, r.Capabilities)
		if e.err == nil && r.IsBlank {
			e.questions = unrendered.Of(e.Run, r.Capabilities.APIVersions)
		}
		return e
	})
}

// of runs only the templates that read a variant's switches, where it can. If that fails, or changes nothing,
// a render of all has the last word.
func (p *previews) of(ctx context.Context, v variant) *rendering {
	return p.renderings.get(v.String(), func() *rendering {
		if only, isKnown := p.readersOf(v); isKnown && p.of(ctx, v.choosing()).err == nil {
			start := p.of(ctx, v.choosing())
			if r := p.partOf(ctx, v, only).over(start, only); r.err == nil && !r.isSame(start) {
				return r
			}
		}
		return p.partOf(ctx, v, nil)
	})
}

func (p *previews) readersOf(v variant) (all sets.Set[string], isKnown bool) {
	choosing := v.choosing()
	for _, f := range v {
		if readers, isKnown := p.read.Readers(f.path); !isKnown && !slices.Contains(choosing, f) {
			return nil, false
		} else if !slices.Contains(choosing, f) {
			all = all.Union(readers)
		}
	}
	return all, len(all) > 0
}

func (p *previews) partOf(ctx context.Context, v variant, only sets.Set[string]) *rendering {
	how := render.Alteration{Rewrite: p.keeping(only), Values: v.values(), ChecksSchema: true}
	r, texts := p.render(ctx, v, how)
	if how.ChecksSchema = false; r.err == nil {
		r.unrendered = p.engineOf(ctx, v).questions.Among(only).Find(ctx, how, texts)
	}
	return r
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

// guess renders a variant again with other values, for the sake of one template.
func (p *previews) guess(ctx context.Context, v variant, template string, values map[string]any) *rendering {
	only := sets.New(template)
	r, _ := p.render(ctx, v, render.Alteration{Values: values, Rewrite: p.keeping(only)})
	return r.over(p.of(ctx, v), only)
}

// keeping leaves out the files that these templates do not need. With nil it leaves out none.
func (p *previews) keeping(templates sets.Set[string]) func(name string, source []byte) []byte {
	kept := sets.New[string]()
	for name := range templates {
		maps.Copy(kept, p.needs[name])
	}
	return func(name string, source []byte) []byte {
		if len(kept) > 0 && !kept.Has(name) {
			return nil
		}
		return p.sources.get(name, func() []byte { return []byte(withoutChance(string(source))) })
	}
}

func (p *previews) render(ctx context.Context, v variant, how render.Alteration) (*rendering, map[string]string) {
	e := p.engineOf(ctx, v)
	if e.err != nil || ctx.Err() != nil {
		return &rendering{err: errors.Join(e.err, ctx.Err())}, nil
	}
	texts, err := e.RenderAltered(ctx, how)
	r := &rendering{files: map[string]*file{}, crds: e.CRDs, err: err}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text := strings.TrimSpace(texts[name])
		if text == "" || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		rendered := p.files.get([2]string{name, text}, func() *file { return newFile(name, text) })
		if len(rendered.objects) > 0 {
			r.files[name] = rendered
		}
		if r.err == nil && slices.ContainsFunc(rendered.objects, func(o *render.Object) bool { return len(o.Stated.Object) == 0 }) {
			r.broken, r.err = name, errors.New(name+" gives no YAML")
		}
	}
	return r, texts
}

// isRefusal is true of the chart's own no: by fail, by required or by its schema.
func isRefusal(failure string) bool {
	return strings.Contains(failure, "execution error at (") || strings.Contains(failure, "don't meet the specifications")
}
