package explore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/rehearsal/reads"
	"github.com/chartcheck/chartcheck/internal/rehearsal/unrendered"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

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

// of runs only the templates that read a variant's switches, where it can. If that fails, or a switch alone
// changes nothing, a render of all has the last word.
func (p *previews) of(ctx context.Context, v variant) *rendering {
	return p.renderings.get(v.String(), func() *rendering {
		if only, isKnown := p.readersOf(v); isKnown && p.of(ctx, v.choosing()).err == nil {
			start := p.of(ctx, v.choosing())
			if r := p.partOf(ctx, v, only).over(start, only); r.err == nil && (len(v) > 1 || !r.isSame(start)) {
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
		isBroken := func(object *render.Object) bool { return len(object.Stated.Object) == 0 }
		if r.err == nil && slices.ContainsFunc(rendered.objects, isBroken) {
			r.broken, r.err = name, errors.New(name+" gives no YAML")
		}
	}
	return r, texts
}
