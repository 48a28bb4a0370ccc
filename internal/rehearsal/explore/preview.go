package explore

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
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
	size    int
	objects []*render.Object
}

func (r *rendering) isSame(other *rendering) bool {
	return maps.Equal(r.files, other.files) && len(r.crds) == len(other.crds)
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
	request    Request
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

func newPreviews(request Request) *previews {
	return &previews{request: request}
}

func (p *previews) engineOf(ctx context.Context, v variant) engine {
	choosing := variant(lists.Filter(v, func(f flip) bool { return f.choosesSubcharts || len(f.supplied) > 0 }))
	return p.engines.get(choosing.String(), func() (e engine) {
		r := p.request
		e.Run, e.err = render.Preview(ctx, r.Helm, r.Chart.With(choosing.values()), r.Options, r.Capabilities)
		if e.err == nil && r.IsBlank {
			e.questions = unrendered.Of(e.Run, r.Capabilities.APIVersions)
		}
		return e
	})
}

func (p *previews) of(ctx context.Context, v variant) *rendering {
	return p.renderings.get(v.String(), func() *rendering {
		how := render.Alteration{Rewrite: p.steady, Values: v.values(), ChecksSchema: true}
		r, texts := p.render(ctx, v, how)
		if r.err == nil {
			how.ChecksSchema = false
			r.unrendered = p.engineOf(ctx, v).questions.Find(ctx, how, texts)
		}
		return r
	})
}

// guess renders one template of a variant, and those that it may need, with other values.
func (p *previews) guess(ctx context.Context, v variant, template string, values map[string]any) *rendering {
	var users []byte
	for _, source := range p.engineOf(ctx, v).Sources {
		if source.Name == template || trace.Defines(source.Data) {
			users = append(users, source.Data...)
		}
	}
	r, _ := p.render(ctx, v, render.Alteration{Values: values, Rewrite: func(name string, source []byte) []byte {
		if name != template && !trace.Defines(source) && !bytes.Contains(users, []byte("/"+path.Base(name))) {
			return nil
		}
		return p.steady(name, source)
	}})
	return r
}

func (p *previews) steady(name string, source []byte) []byte {
	return p.sources.get(name, func() []byte { return []byte(withoutChance(string(source))) })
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
		rendered := p.files.get([2]string{name, text}, func() *file { return &file{len(text), render.Objects(name, text)} })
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
