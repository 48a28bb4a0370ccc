package render

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// deployment is one Deploy. Helm's kube client, waiter and storage driver all report to it.
type deployment struct {
	ctx       context.Context
	cluster   Cluster
	options   Options
	clientset kubernetes.Interface
	cache     *crdCache
	refusals  *refusals
	parsed    parsedChart
	run       *Run
	// aborted is the first error that is not Helm's: the observer's, or the context's.
	aborted error

	attempt
	// unadoptable objects are left out of the next attempt.
	unadoptable sets.Set[identity]
	// unbuilt objects were refused before Helm could write them.
	unbuilt sets.Set[identity]
	pending []*write
}

// attempt is the state of one call into Helm.
type attempt struct {
	// crdFiles, manifest and stored count what Helm has built so far, which tells the phase.
	crdFiles         int
	manifest, stored *built
	// record is set once Helm has stored the release, after which it builds only hooks.
	record  *Step
	applied bool
	// emptied says that the last build left out a document that it could not build.
	emptied bool
	last    Object
	objects map[*resource.Info]*Object
	steps   map[*resource.Info]*Step
}

// identity is how Helm tells two objects apart, less the group, which an unknown kind may get wrong.
type identity struct {
	kind, namespace, name string
}

func (o *Object) identity() identity {
	return identity{o.Stated.GetKind(), o.Stated.GetNamespace(), o.Stated.GetName()}
}

func (h *helm) Deploy(ctx context.Context, cluster Cluster, chart *Chart, options Options) (*Run, error) {
	options.Release = cmp.Or(options.Release, chart.Name)
	options.Namespace = cmp.Or(options.Namespace, "default")
	options.StorageNamespace = cmp.Or(options.StorageNamespace, options.Namespace)
	options.FieldManager = cmp.Or(options.FieldManager, "helm")
	cluster.Log = cmp.Or(cluster.Log, io.Discard)
	if err := cluster.setDefaults(); err != nil {
		return nil, err
	}
	refused := &refusals{}
	cluster.Config = rest.CopyConfig(cluster.Config)
	cluster.Config.Wrap(refused.record)
	clientset, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return nil, fmt.Errorf("making a client for Helm: %w", err)
	}
	d := &deployment{
		ctx: ctx, cluster: cluster, options: options, clientset: clientset, cache: h.cache, refusals: refused, run: &Run{},
		unadoptable: sets.New[identity](), unbuilt: sets.New[identity](),
	}
	// Helm stops at the first object that it may not adopt, having written no more than crds/.
	const attempts = 3
	for range attempts {
		var values map[string]any
		if d.parsed, values, err = h.fresh(chart); err != nil {
			return nil, &LoadError{chart, err}
		}
		d.attempt = attempt{objects: map[*resource.Info]*Object{}, steps: map[*resource.Info]*Step{}}
		d.run.Err = d.parsed.deploy(d, values)
		if d.flush() != nil || !d.findUnadoptable() {
			break
		}
		d.options.SkipCRDs = true
	}
	if err := cmp.Or(d.aborted, context.Cause(ctx)); err != nil {
		return nil, err
	}
	templates, crds := d.parsed.sources()
	d.run.Sources, d.run.CRDs = slices.Concat(templates, crds), h.cache.objects(crds)
	d.run.Values = sync.OnceValue(d.run.Values)
	if d.record != nil {
		d.run.Dropped, err = d.droppedHooks(templates)
	}
	return d.run, err
}

// abort keeps the error for Deploy, since Helm turns some errors into text and ignores others.
func (d *deployment) abort(err error) error {
	d.aborted = cmp.Or(d.aborted, err, context.Cause(d.ctx))
	return d.aborted
}

func (d *deployment) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(d.cluster.Log, "helm: "+format+"\n", args...)
}

// history is what "helm upgrade --install" looks at to choose between its two actions.
type history struct {
	last, deployed int
	lastStatus     string
}

func (h *history) add(revision int, status string) {
	if revision > h.last {
		h.last, h.lastStatus = revision, status
	}
	if status == "deployed" {
		h.deployed = max(h.deployed, revision)
	}
}

// choose returns whether to install over an old release, when the action is an install.
func (d *deployment) choose(past history) (replace bool) {
	replace = past.lastStatus == "uninstalled" || d.options.Replace && past.lastStatus == "failed"
	d.run.Upgrade = past.last > 0 && !replace
	d.run.Revision = past.last + 1
	if d.run.Upgrade {
		d.run.StoredRevision = cmp.Or(past.deployed, past.last)
	}
	return replace
}

// templateRevision is .Release.Revision, which is 1 in every install.
func (d *deployment) templateRevision() int {
	if d.run.Upgrade {
		return d.run.Revision
	}
	return 1
}

// await stands for every wait of Helm's. CRDs are the observer's to see established.
func (d *deployment) await(infos []*resource.Info, isHook bool) error {
	if err := d.flush(); err != nil || d.record == nil || !isHook && !d.options.Wait {
		return err
	}
	var steps []*Step
	for _, info := range infos {
		if step := d.steps[info]; step != nil {
			steps = append(steps, step)
		}
	}
	return d.abort(d.cluster.Observer.Await(d.ctx, steps))
}
