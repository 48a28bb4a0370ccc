// Package siblings finds the CRD of a kind in the other charts of a repository.
package siblings

import (
	"bytes"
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
	"github.com/chartcheck/chartcheck/render"
)

// Loan is a CRD, and the folder of the chart that has it.
type Loan struct {
	Chart string
	CRD   *unstructured.Unstructured
}

// Index keeps what it has read, for the plans of one command. The zero value is ready.
type Index struct {
	charts []charttree.Chart
	// crds is by the chart's folder.
	crds map[string][]*render.Object
}

// Find prefers the first chart whose CRD serves the kind's version. It returns nil if none has the kind.
func (x *Index) Find(ctx context.Context, among plan.Siblings, kind schema.GroupVersionKind) (found *Loan) {
	if x.crds == nil {
		x.crds = map[string][]*render.Object{}
		for _, folder := range among.Folders {
			// What cannot be searched lends nothing.
			charts, _ := charttree.Find([]string{folder})
			x.charts = append(x.charts, charts...)
		}
	}
	for _, chart := range x.charts {
		dir := chart.Dir
		if charttree.Canonical(dir) == charttree.Canonical(among.Own) {
			continue
		} else if _, isRead := x.crds[dir]; !isRead && ctx.Err() == nil {
			x.crds[dir] = crdsOf(ctx, dir, among)
		}
		for _, object := range x.crds[dir] {
			if crd.Kind(object.Stated) != kind.GroupKind() {
				continue
			} else if crd.ServesVersion(object.Stated, kind.Version) {
				return &Loan{dir, object.Stated}
			} else if found == nil {
				found = &Loan{dir, object.Stated}
			}
		}
	}
	return found
}

// crdsOf gives what it can of a broken chart, whose own check tells its faults.
func crdsOf(ctx context.Context, dir string, among plan.Siblings) []*render.Object {
	// A Helm of its own keeps these out of the cache of the chart that is checked.
	helm, _ := render.New(3)
	chart, err := helm.Load(ctx, render.Source{Ref: dir}, render.Values{}, nil)
	if refused, isRefused := errors.AsType[*render.LoadError](err); isRefused && mentionsCRD(refused.Chart.Files) {
		copies := request.Copies{Source: among.Source, Within: among.Scratch, Log: io.Discard}
		if dir, err = copies.Complete(ctx, dir, false); err == nil {
			chart, err = helm.Load(ctx, render.Source{Ref: dir}, render.Values{}, nil)
		}
	}
	if err != nil || !mentionsCRD(chart.Files) && !mentionsCRD(chart.Sources) {
		return nil
	}
	var all []*render.Object
	for _, each := range []*render.Chart{chart, chart.With(askingForCRDs(chart.Root.Defaults))} {
		shipped, _ := helm.CRDs(each)
		templated, _ := render.TemplatedCRDs(each)
		all = slices.Concat(all, shipped, templated)
	}
	return slices.DeleteFunc(all, func(object *render.Object) bool {
		_, err := crd.From(object.Stated)
		return err != nil || object.Stated.GroupVersionKind().GroupVersion() != crd.Resource.GroupVersion()
	})
}

func mentionsCRD(files []render.File) bool {
	return slices.ContainsFunc(files, func(file render.File) bool {
		return bytes.Contains(file.Data, []byte("CustomResourceDefinition"))
	})
}

// askingForCRDs turns on each switch that has CRDs in its name, such as installCRDs or crds.enabled.
func askingForCRDs(defaults map[string]any) map[string]any {
	values := map[string]any{}
	fieldpath.Walk(defaults, func(at fieldpath.Path, value any) bool {
		if value == false && strings.Contains(strings.ToLower(at.String()), "crd") {
			at.Set(values, true)
		}
		_, isMap := value.(map[string]any)
		return isMap
	})
	return values
}
