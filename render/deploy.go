package render

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// deployment is one Helm command. Helm's kube client, waiter and storage driver all report to it.
type deployment struct {
	*queue
	cluster   Cluster
	options   Options
	clientset kubernetes.Interface
	cache     *parseCache
	parsed    parsedChart
	action    helmAction
	// rollbackTo is a revision.
	rollbackTo int

	attempt
	// unadoptable objects are left out of the next attempt.
	unadoptable sets.Set[identity]
	// unbuilt objects were refused before Helm could write them.
	unbuilt sets.Set[identity]
}

// attempt is the state of one call into Helm.
type attempt struct {
	// expected is what Helm has yet to build, and last where it got to.
	expected []expected
	last     Object
	// history has the likeliest to be replaced by an upgrade first.
	history []revision
	// manifest is nil until it is built, and record until Helm stores the release.
	manifest, stored infoList
	record           *Step
	// emptied says that the last build left out a document that it could not build.
	emptied bool
	objects map[*resource.Info]*Object
	steps   map[*resource.Info]*Step
	// byContent finds an object that is yet to be sent from a copy of its Info, which Helm 4 makes to delete it.
	byContent map[*unstructured.Unstructured]*Object
}

// identity is how Helm tells two objects apart, less the group, which an unknown kind may get wrong.
type identity struct {
	kind, namespace, name string
}

func (o *Object) identity() identity {
	return identity{o.Stated.GetKind(), o.Stated.GetNamespace(), o.Stated.GetName()}
}

func (h *helm) begin(ctx context.Context, cluster Cluster, options Options) (*deployment, error) {
	options.Namespace = cmp.Or(options.Namespace, "default")
	options.StorageNamespace = cmp.Or(options.StorageNamespace, options.Namespace)
	options.FieldManager = cmp.Or(options.FieldManager, "helm")
	cluster.Log = cmp.Or(cluster.Log, io.Discard)
	if err := cluster.setDefaults(); err != nil {
		return nil, err
	}
	refused := &statuses{}
	cluster.Config = rest.CopyConfig(cluster.Config)
	cluster.Config.Wrap(refused.record)
	clientset, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return nil, fmt.Errorf("making a client for Helm: %w", err)
	}
	return &deployment{
		queue:   &queue{ctx: ctx, observer: cluster.Observer, statuses: refused, run: &Run{}},
		cluster: cluster, options: options, clientset: clientset, cache: h.cache,
		unadoptable: sets.New[identity](), unbuilt: sets.New[identity](), attempt: newAttempt(),
	}, nil
}

func newAttempt() attempt {
	return attempt{
		objects: map[*resource.Info]*Object{}, steps: map[*resource.Info]*Step{},
		byContent: map[*unstructured.Unstructured]*Object{},
	}
}

// end returns the reason why the run gives no result, if there is one.
func (d *deployment) end() error {
	if err := d.flush(); err != nil {
		return err
	} else if d.run.Err == nil && len(d.expected) > 0 {
		return d.outOfSequence()
	}
	return nil
}

func (h *helm) Deploy(ctx context.Context, cluster Cluster, chart *Chart, options Options) (*Run, error) {
	options.Release = cmp.Or(options.Release, chart.Name)
	d, err := h.begin(ctx, cluster, options)
	if err != nil {
		return nil, err
	}
	// Helm stops at the first object that it may not adopt, having written no more than crds/.
	const attempts = 3
	for range attempts {
		var values map[string]any
		if d.parsed, values, err = h.fresh(chart); err != nil {
			return nil, &LoadError{chart, err}
		}
		d.attempt = newAttempt()
		d.run.Err = d.parsed.deploy(d, values)
		if d.flush() != nil || !d.findUnadoptable() {
			break
		}
		d.options.SkipCRDs = true
	}
	if err := d.end(); err != nil {
		return nil, err
	}
	templates, crds := d.parsed.sources()
	d.run.Sources, d.run.CRDs = slices.Concat(templates, crds), h.cache.objects(crds)
	return d.run, nil
}

func (d *deployment) findDroppedHooks() {
	templates, _ := d.parsed.sources()
	dropped, err := d.run.droppedHooks(d.ctx, templates)
	d.run.Dropped = dropped
	_ = d.abort(err) // The queue's next flush returns it.
}

func (d *deployment) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(d.cluster.Log, "helm: "+format+"\n", args...)
}

// revision is what Helm's commands look at in a stored release.
type revision struct {
	number                         int
	status, manifest, chartVersion string
	hooks                          []storedHook
	values                         map[string]any
}

// choose picks the action, and returns whether an install is to go over an old release. The history
// is in Helm's order, and lacks the records that Helm found and could not decode.
func (d *deployment) choose(history []revision, found bool) (replace bool) {
	// Helm takes the last by name for the last, and v9 comes after v10.
	replace = len(history) > 0 && history[len(history)-1].status == "uninstalled"
	slices.SortFunc(history, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	var last, deployed revision
	for _, last = range history {
		if last.status == "deployed" {
			deployed = last
		}
	}
	d.run.Uninstalled = last.status == "uninstalled"
	replace = replace || d.options.Replace && (d.run.Uninstalled || last.status == "failed")
	d.run.Upgrade, d.run.Revision = found && !replace, last.number+1
	if stored := deployed; d.run.Upgrade {
		if stored.number == 0 {
			stored = last
		}
		d.run.StoredRevision, d.history = stored.number, append([]revision{stored}, history...)
		d.run.StoredVersion, d.run.StoredValues = stored.chartVersion, stored.values
	}
	return replace
}

// isStored takes any revision's manifest: Helm finds the deployed one by a label, which an edit
// by hand may have left at odds with the record.
func (d *deployment) isStored(text string) bool {
	at := slices.IndexFunc(d.history, func(stored revision) bool { return stored.manifest == text })
	if at >= 0 {
		d.run.StoredRevision, d.run.StoredVersion = d.history[at].number, d.history[at].chartVersion
	}
	return at >= 0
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
	if err := d.flush(); err != nil || d.last.Phase == PhaseCRDs || !isHook && !d.options.Wait {
		return err
	}
	var steps []*Step
	for _, info := range infos {
		if step := d.steps[info]; step != nil {
			steps = append(steps, step)
		}
	}
	return d.abort(d.observer.Await(d.ctx, steps))
}
