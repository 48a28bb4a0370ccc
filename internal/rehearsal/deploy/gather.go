package deploy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/origin"
	"github.com/chartcheck/chartcheck/render"
)

// Made is what objects were made from: a chart, or else the passages of Origin.
type Made struct {
	plan.SyncChart
	// Chart is what could be loaded. Run lets the locator render again, and is nil if that was not all.
	Chart  *render.Chart
	Run    *render.Run
	Origin origin.Origin
}

// Capabilities are those of the cluster by now.
func Capabilities(m *mirror.Mirror) render.Capabilities {
	apis := m.CRDs.APIs()
	return render.Capabilities{
		KubeVersion: m.Lease.Version.GitVersion, APIVersions: apis.APIVersions(),
	}
}

// Template renders a chart without a cluster. Its faults are the Run's, or a *render.LoadError.
func (d *Deployer) Template(
	ctx context.Context, release plan.Release, on render.Capabilities,
) (made *Made, objects []*render.Object, err error) {
	made = &Made{SyncChart: plan.SyncChart{Release: release}}
	if made.Chart, err = d.Load(ctx, release); err == nil {
		made.Run, objects, err = render.Offline(ctx, d.Helms[release.Helm], made.Chart, release.Options, on)
	}
	if refused, isChartsFault := errors.AsType[*render.LoadError](err); isChartsFault {
		made.Chart = refused.Chart
	} else if err == nil {
		learnUnsentSecrets(ctx, d.Redactor, made.Run)
	}
	return made, objects, err
}

// Gather renders and reads the objects of a Sync, and gives each the namespace in which it will be.
// Where a chart fails, that is the outcome's Main and there are none.
func (d *Deployer) Gather(ctx context.Context, m *mirror.Mirror, op plan.Op) (*Outcome, error) {
	out := &Outcome{Main: &Made{}, Made: map[*render.Object]*Made{}}
	for i, chart := range op.Sync.Charts {
		on := Capabilities(m)
		on.KubeVersion = cmp.Or(chart.Capabilities.KubeVersion, on.KubeVersion)
		if chart.Capabilities.APIVersions != nil {
			on.APIVersions = chart.Capabilities.APIVersions
		}
		made, objects, err := d.Template(ctx, chart.Release, on)
		if made.SyncChart = chart; i == 0 || err != nil || made.Run.Err != nil {
			out.Main = made
		}
		if err != nil || made.Run.Err != nil {
			out.Objects = nil
			return out, err
		}
		for _, object := range objects {
			if !chart.SkipTests || !strings.Contains(object.Stated.GetAnnotations()["helm.sh/hook"], "test") {
				out.add(object, made)
			}
		}
		for _, dropped := range made.Run.Dropped {
			out.Made[dropped] = made
		}
	}
	for _, manifest := range op.Sync.Objects {
		object := &render.Object{Text: manifest.Text, Item: -1, Stated: &unstructured.Unstructured{}}
		if own := slices.IndexFunc(manifest.Origin, func(p origin.Passage) bool { return p.IsOwn }); own >= 0 {
			object.Template = manifest.Origin[own].File
		}
		if err := utiljson.Unmarshal([]byte(manifest.Text), &object.Stated.Object); err != nil {
			return nil, err
		}
		out.add(object, &Made{Origin: manifest.Origin})
	}
	placeInNamespaces(m, out.Objects, op.Sync.Namespace)
	for _, object := range out.Objects {
		d.Redactor.AddSecret(object.Stated)
	}
	return out, (&counter{limits: d.Limits}).admit(out.Objects)
}

// add takes a list for its items.
func (out *Outcome) add(object *render.Object, made *Made) {
	object.Phase = render.PhaseManifest
	list, err := object.Stated.ToList()
	if err != nil || !object.Stated.IsList() {
		out.Objects, out.Made[object] = append(out.Objects, object), made
		return
	}
	for index := range list.Items {
		item := *object
		item.Item, item.Stated = index, &list.Items[index]
		out.add(&item, made)
	}
}

func placeInNamespaces(m *mirror.Mirror, objects []*render.Object, home string) {
	isClusterScoped := map[schema.GroupKind]bool{}
	for _, object := range objects {
		if crd.Is(object.Stated) {
			scope, _, _ := unstructured.NestedString(object.Stated.Object, "spec", "scope")
			isClusterScoped[crd.Kind(object.Stated)] = scope == "Cluster"
		}
	}
	for _, object := range objects {
		kind, namespace := object.Stated.GroupVersionKind().GroupKind(), object.Stated.GetNamespace()
		served := m.CRDs.APIs().Versions(kind)
		if len(served) > 0 && !served[0].Namespaced || len(served) == 0 && isClusterScoped[kind] {
			namespace = ""
		} else if namespace == "" {
			namespace = home
		}
		if metadata, isMap := object.Stated.Object["metadata"].(map[string]any); isMap &&
			namespace != object.Stated.GetNamespace() {
			// A parsed CRD is shared with other plans.
			object.Stated = &unstructured.Unstructured{Object: maps.Clone(object.Stated.Object)}
			object.Stated.Object["metadata"] = maps.Clone(metadata)
			object.Stated.SetNamespace(namespace)
		}
	}
}
