// Package gate is the only way by which a plan's operations reach the sandbox, and the only writer
// of the journal. It readies the mirror for each request, and records the answer. It judges nothing.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/access"
	"github.com/chartcheck/chartcheck/internal/cluster/companion"
	"github.com/chartcheck/chartcheck/internal/cluster/controllers"
	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

// Gate serves one plan, an operation at a time.
type Gate struct {
	Mirror *mirror.Mirror
	// User is the current operation's. It is nil for an administrator's own requests.
	User *access.User

	rights      string
	users       *access.Users
	controllers controllers.Controllers
	engines     *companion.Engines
	waiting     *waiting

	journal []*evidence.Entry
	// madeUp are the namespaces that the release lacked, and that were supplied in order to go on.
	madeUp []string
	// deleted are the namespaces that an operation has deleted.
	deleted []string
	// lifted has the way to put each namespace's quotas back in force.
	lifted map[string]func(context.Context) error
}

// New returns a gate to a mirror. The rights are "mine", "admin" or empty, as in plan.Cluster, and
// the engines may be nil.
func New(m *mirror.Mirror, rights string, engines *companion.Engines) *Gate {
	g := &Gate{
		Mirror: m, rights: rights, users: &access.Users{Mirror: m}, controllers: controllers.Controllers{Mirror: m},
		engines: engines, lifted: map[string]func(context.Context) error{},
	}
	g.waiting = &waiting{gate: g}
	return g
}

// Begin starts an operation. For Helm it gives the mirror all that Helm reads before it renders.
func (g *Gate) Begin(ctx context.Context, op plan.Op) (err error) {
	g.Mirror.Lease.EndRecall()
	g.User, g.waiting = nil, &waiting{gate: g, release: op.Release}
	if op.Sync != nil {
		g.waiting.release.Helm = 4 // Controllers wait as it does.
	}
	if op.Action == plan.Apply {
		return nil
	}
	options := op.Release.Options
	if g.User, err = g.userOf(ctx, op); err != nil || op.Sync != nil {
		return err
	}
	// Unless Helm is to create it, a blank cluster is given the namespace of a release.
	for _, name := range []string{options.Namespace, options.StorageNamespace} {
		if !options.CreateNamespace || name != options.Namespace {
			if err := g.TakeToExist(ctx, op, name); err != nil {
				return err
			}
		}
	}
	if err := g.enter(ctx, options.StorageNamespace); err != nil {
		return err
	}
	return g.copyRecords(ctx, options)
}

func (g *Gate) userOf(ctx context.Context, op plan.Op) (*access.User, error) {
	rights := g.rights
	// Whoever made the cluster's state, or will run the tests, need not be the one who deploys now.
	if op.Role == plan.Baseline || op.Action == plan.Test || op.Control != nil {
		rights = "admin"
	}
	if op.Control != nil && op.Control.Account.Name != "" && op.Role != plan.Baseline {
		account := op.Control.Account
		if user, err := g.users.As(ctx, account.Namespace, account.Name); user != nil || err != nil {
			return user, err
		}
		g.Mirror.Gaps.Add(evidence.GapAccount, account.String())
	}
	return g.users.For(ctx, rights, op.Release.Options)
}

// TakeToExist gives a blank cluster a namespace that an operation is meant for.
func (g *Gate) TakeToExist(ctx context.Context, op plan.Op, namespace string) error {
	if g.Mirror.Facts().Kind != target.Blank || slices.Contains(g.deleted, namespace) {
		return nil
	}
	exists, err := g.HasNamespace(ctx, namespace)
	if err == nil && !exists && op.Control != nil {
		g.Mirror.Gaps.Add(evidence.GapNamespace, namespace)
	}
	return cmp.Or(err, g.Mirror.SupplyNamespace(ctx, namespace))
}

// HasNamespace reports whether the cluster has it by now.
func (g *Gate) HasNamespace(ctx context.Context, name string) (bool, error) {
	err := g.Mirror.CopyNamespace(ctx, name)
	return g.Mirror.State.Known(mirror.Ref{Resource: mirror.Namespaces, Name: name}) != nil, err
}

// RecordsOf selects a release's records.
func RecordsOf(options render.Options) target.Query {
	return target.Query{
		Resource:  record.Resource(options.ConfigMapDriver),
		Namespace: options.StorageNamespace, LabelSelector: record.Selector(options.Release),
	}
}

func (g *Gate) copyRecords(ctx context.Context, options render.Options) error {
	m, query := g.Mirror, RecordsOf(options)
	err, gap := m.CopyAll(ctx, query), evidence.GapRelease
	if err == nil {
		return nil
	} else if errors.Is(err, target.ErrOnlyMetadata) {
		query.MetadataOnly, query.LabelSelector = true, query.LabelSelector+",status notin (superseded,uninstalled)"
		if names, _ := target.All(ctx, m.State, query); len(names) > 0 {
			gap = evidence.GapUpgrade
		}
	}
	err = fmt.Errorf("reading the records of release %s: %w", options.Release, err)
	return m.Gaps.Tolerate(err, gap, options.Release)
}

// End submits the Pods that nothing has waited for: controllers keep trying until all that a Pod needs is there.
func (g *Gate) End(ctx context.Context) error {
	if err := g.Mirror.Lease.Err(); err != nil {
		return err
	}
	return g.waiting.runAll(ctx)
}

// EndRelease takes back what was done for one release's sake, so that the next meets the cluster as it would be.
func (g *Gate) EndRelease(ctx context.Context) (err error) {
	for _, restore := range g.lifted {
		err = errors.Join(err, restore(ctx))
	}
	for _, name := range g.madeUp {
		err = errors.Join(err, g.Mirror.WithdrawNamespace(ctx, name))
	}
	clear(g.lifted)
	g.TakeJournal()
	g.Mirror.Gaps.EndRelease()
	g.madeUp, g.Mirror.Remaking = nil, false
	return err
}

// TakeJournal returns the entries since it was last called. What they did belongs to the cluster from then on.
func (g *Gate) TakeJournal() (entries []*evidence.Entry) {
	entries, g.journal = g.journal, nil
	return entries
}

// Journal returns the entries so far.
func (g *Gate) Journal() []*evidence.Entry {
	return g.journal
}

// Resume puts the entries of an operation's earlier part ahead of those that follow.
func (g *Gate) Resume(entries []*evidence.Entry) {
	g.journal = slices.Concat(entries, g.journal)
}

func (g *Gate) append(entry evidence.Entry) *evidence.Entry {
	entry.Waits = g.waiting.waits
	g.journal = append(g.journal, &entry)
	return &entry
}

func (g *Gate) enter(ctx context.Context, namespace string) error {
	if err := g.Mirror.CopyNamespace(ctx, namespace); err != nil {
		return err
	}
	if g.Mirror.Remaking && g.Mirror.HasQuota(namespace) && g.lifted[namespace] == nil {
		restore, err := g.controllers.Lift(ctx, namespace)
		if err != nil {
			return err
		}
		g.lifted[namespace] = restore
	}
	return g.User.Enter(ctx, namespace)
}

func refOf(object *render.Object) mirror.Ref {
	return mirror.RefTo(object.Resource, object.Stated)
}

// Prefetch copies what the cluster has under the objects' names. Where it knows only a name, useStub
// says whether to store that.
func (g *Gate) Prefetch(
	ctx context.Context, objects []*render.Object, useStub func(*unstructured.Unstructured) bool,
) error {
	defer fetchSchemas(ctx, g.Mirror, objects).Wait()
	var refs []mirror.Ref
	for _, object := range objects {
		served, err := g.Mirror.CRDs.Serve(ctx, object.Resource)
		if object.Resource == crd.Resource {
			_, err = g.Mirror.CRDs.Get(ctx, object.Stated.GetName())
		} else if served {
			refs = append(refs, refOf(object))
		}
		if err != nil {
			return err
		}
	}
	err := g.Mirror.Copy(ctx, refs, useStub)
	for _, ref := range refs {
		if ref.Resource == mirror.Namespaces {
			ref.Namespace = ref.Name
		}
		if err == nil {
			err = g.User.Enter(ctx, ref.Namespace)
		}
	}
	return err
}

// Await submits the Pods that Helm would now wait for, having written these objects.
func (g *Gate) Await(ctx context.Context, objects []*render.Object) error {
	awaited := sets.New(objects...)
	return g.waiting.await(ctx, lists.Filter(g.journal, func(entry *evidence.Entry) bool {
		return entry.Did(render.VerbWrite) && awaited.Has(entry.Object)
	}))
}

// LastRecord returns the newest revision of a release that is not uninstalled, or nil.
func (g *Gate) LastRecord(ctx context.Context, options render.Options) (last *record.Release, _ error) {
	query := RecordsOf(options)
	if err := g.copyRecords(ctx, options); err != nil {
		return nil, err
	}
	records := g.Mirror.Client.At(mirror.Ref{Resource: query.Resource, Namespace: query.Namespace})
	list, err := records.List(ctx, metav1.ListOptions{LabelSelector: query.LabelSelector + ",status!=superseded"})
	for i := 0; err == nil && i < len(list.Items); i++ {
		if each, damaged := record.Decode(&list.Items[i]); damaged == nil &&
			(last == nil || last.Revision < each.Revision) {
			last = each
		}
	}
	if last == nil || last.Status == "uninstalled" {
		return nil, err
	}
	return last, nil
}
