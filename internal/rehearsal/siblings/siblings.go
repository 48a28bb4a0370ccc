// Package siblings finds the CRD of a kind in the other charts of a repository.
package siblings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/charttree"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// Loan is a CRD, and the folder of the chart that has it.
type Loan struct {
	Chart string
	CRD   *unstructured.Unstructured
}

// Index keeps what it has read, for the plans of one command. The zero value is ready.
type Index struct {
	// charts has those that are deprecated last.
	charts []charttree.Chart
	stocks map[string]stock
}

// stock is what a chart can lend, with the templates and files that may give it.
type stock struct {
	crds    []*render.Object
	sources []render.File
}

// Find prefers the first chart whose CRD serves the kind's version, and returns nil if none has the kind. A chart
// whose files are among those in use lends nothing: it is a subchart, and has left its CRD out.
func (x *Index) Find(
	ctx context.Context, among plan.Siblings, kind schema.GroupVersionKind, inUse []render.File,
) (found *Loan) {
	isInUse := func(file render.File) bool {
		return slices.ContainsFunc(inUse, func(used render.File) bool { return bytes.Equal(used.Data, file.Data) })
	}
	for _, chart := range x.chartsIn(among.Folders) {
		if charttree.Canonical(chart.Dir) == charttree.Canonical(among.Own) {
			continue
		} else if _, isRead := x.stocks[chart.Dir]; !isRead && ctx.Err() == nil {
			x.stocks[chart.Dir] = stockOf(ctx, chart.Dir, among)
		}
		for _, object := range x.stocks[chart.Dir].crds {
			isSource := func(file render.File) bool { return file.Name == object.Template && isInUse(file) }
			if crd.Kind(object.Stated) != kind.GroupKind() ||
				slices.ContainsFunc(x.stocks[chart.Dir].sources, isSource) || !crd.IsValid(ctx, object.Stated) {
				continue
			} else if crd.ServesVersion(object.Stated, kind.Version) {
				return &Loan{chart.Dir, object.Stated}
			}
			found = cmp.Or(found, &Loan{chart.Dir, object.Stated})
		}
	}
	return found
}

func (x *Index) chartsIn(folders []string) []charttree.Chart {
	if x.stocks == nil {
		var all []charttree.Chart
		for _, folder := range folders {
			// What cannot be searched lends nothing.
			charts, _ := charttree.Find([]string{folder})
			all = append(all, charts...)
		}
		x.stocks, x.charts = map[string]stock{}, slices.Concat(
			lists.Filter(all, func(chart charttree.Chart) bool { return !chart.Deprecated }),
			lists.Filter(all, func(chart charttree.Chart) bool { return chart.Deprecated }))
	}
	return x.charts
}

// stockOf gives what it can of a broken chart, whose own check tells its faults.
func stockOf(ctx context.Context, dir string, among plan.Siblings) (s stock) {
	// A Helm of its own keeps these out of the cache of the chart that is checked.
	helm, _ := render.New(3)
	chart, err := helm.Load(ctx, render.Source{Ref: dir}, render.Values{}, nil)
	if refused, isRefused := errors.AsType[*render.LoadError](err); isRefused && mentionsCRD(refused.Chart.Files) {
		copies := request.Copies{Source: among.Source, Within: among.Scratch, Log: io.Discard}
		if dir, err = copies.Complete(ctx, dir, false); err == nil {
			chart, err = helm.Load(ctx, render.Source{Ref: dir}, render.Values{}, nil)
		}
		if err != nil {
			chart, err = refused.Chart, nil
		}
	}
	if err != nil || !mentionsCRD(chart.Files) && !mentionsCRD(chart.Sources) {
		return s
	}
	for _, values := range askingForCRDs(cmp.Or(chart.Root, &render.Part{}).Defaults) {
		shipped, _ := helm.CRDs(chart.With(values))
		templated, _ := render.TemplatedCRDs(chart.With(values))
		s.crds = slices.Concat(s.crds, shipped, templated)
	}
	s.sources = chart.Sources
	return s
}

func mentionsCRD(files []render.File) bool {
	return slices.ContainsFunc(files, func(file render.File) bool {
		return bytes.Contains(file.Data, []byte("CustomResourceDefinition"))
	})
}

// askingForCRDs gives no values, and then turns on the switches that have CRDs in their names, such as installCRDs or
// crds.enabled: each by itself, as a chart may refuse two, and all together.
func askingForCRDs(defaults map[string]any) []map[string]any {
	const mostAlone = 4
	ways, together := []map[string]any{{}}, map[string]any{}
	fieldpath.Walk(defaults, func(at fieldpath.Path, value any) bool {
		if (value == false || value == nil) && strings.Contains(strings.ToLower(at.String()), "crd") {
			alone := map[string]any{}
			at.Set(alone, true)
			at.Set(together, true)
			ways = append(ways, alone)
		}
		_, isMap := value.(map[string]any)
		return isMap
	})
	if len(ways) <= 2 {
		return ways
	}
	return append(ways[:min(len(ways), 1+mostAlone)], together)
}
