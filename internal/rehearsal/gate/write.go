package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/cluster/recall"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// Request is a write or a deletion that a deployer is about to make.
type Request struct {
	*render.Object
	Verb render.Verb
	// Body is nil for a deletion. Before may replace it.
	Body *unstructured.Unstructured
	// Manner is all that shapes the request beside the object's text; empty if that is not known.
	Manner string

	// Before sets these. Answered says that nothing is to be sent, and Alone that no other
	// request may be under way meanwhile.
	Answered, Alone bool

	entry evidence.Entry
	// parkAs is set if the CRD that it creates may serve a later plan.
	parkAs  string
	retried bool
	tape    *mirror.Tape
	window  *recall.Window
}

// Answer is what came of a request.
type Answer struct {
	mirror.Answer
	// Faults are given for an error that is not the server's.
	Faults []refusal.Fault
	// Kept says that the cluster was left as it was, and Tolerated that the deployer only logs Err.
	Kept, Tolerated bool
}

// Before brings all that can bear on a request into force.
func (g *Gate) Before(ctx context.Context, r *Request) (err error) {
	m, ref := g.Mirror, refOf(r.Object)
	r.entry = evidence.Entry{Object: r.Object, Verb: r.Verb}
	if err := g.enter(ctx, ref.Namespace); err != nil {
		return err
	}
	if served, err := m.CRDs.Serve(ctx, ref.Resource); err != nil || !served {
		r.Answered, r.entry.Outcome = true, evidence.Unserved
		if known := m.State.Known(ref); r.Body == nil && known != nil {
			// It has gone with its CRD.
			r.entry.Outcome, r.entry.Before = evidence.Done, known
		}
		return err
	}
	if err := g.engines.Refresh(ctx, ref.Resource.GroupResource()); err != nil {
		return err
	}
	existed := m.State.Known(ref) != nil
	if ref.Resource == crd.Resource && r.Body != nil && !existed && g.unpark(r) {
		return nil
	}
	r.Alone = m.OrderMatters(ref) || g.User.IsLimited() || g.engines.AreRunning()
	r.tape = m.Reviews.Record(ref)

	if err := m.Prepare(ctx, ref, r.Stated, r.Body == nil); err != nil {
		return err
	}
	if r.Body != nil && ref.Resource.GroupResource() == corev1.Resource("pods") {
		if err := g.controllers.ProvideFor(ctx, r.Body); err != nil {
			return err
		}
	}
	err = errors.Join(g.User.Prepare(ctx, ref.Resource, r.Body), m.Lease.Settle(ctx, ref.Resource.GroupResource()))
	if err != nil {
		return err
	}
	// A record has the time in it.
	if r.Phase != render.PhaseRecord && !g.User.IsLimited() && !m.HasQuota(ref.Namespace) {
		change := pool.Change{Key: ref.Key(), Body: r.Body, Exists: existed}
		if r.window, err = m.Lease.Recall(ctx, change, r.tape.Unsay); err != nil {
			return err
		}
	}
	if existed && r.Phase != render.PhaseRecord {
		if r.entry.Before, err = m.Client.Get(ctx, ref); err != nil {
			return err
		}
	}
	if r.Body == nil {
		return g.countInstances(ctx, &r.entry, ref)
	}
	r.entry.CRD = m.CRDs.Known(ref.Resource.GroupResource().String())
	return dropTooNew(ctx, m, r)
}

// unpark answers a CRD's creation as an earlier plan's was answered, if nothing but the request can bear on it.
func (g *Gate) unpark(r *Request) bool {
	if r.Manner == "" || g.User.IsLimited() || !g.Mirror.Lease.MayPark() {
		return false
	}
	// The key outlives the plan, and a chart's CRDs can be megabytes of text.
	r.parkAs = fmt.Sprintln(r.Manner, r.Phase, r.Template, r.Item, sha256.Sum256([]byte(r.Text)))
	parked := g.Mirror.CRDs.Unpark(r.Stated.GetName(), r.parkAs)
	if r.Answered = parked != nil; r.Answered {
		r.entry.Outcome, r.entry.Stored, r.entry.Warnings = evidence.Done, parked.Object, parked.Warnings
	}
	return r.Answered
}

// countInstances counts the objects that a CRD's deletion would take along.
func (g *Gate) countInstances(ctx context.Context, entry *evidence.Entry, deleted mirror.Ref) error {
	definition, options := g.Mirror.CRDs.Known(deleted.Name), g.waiting.release.Options
	if deleted.Resource != crd.Resource || definition == nil {
		return nil
	}
	query := target.Query{Resource: definition.Resource(), MetadataOnly: true}
	err := g.Mirror.State.List(ctx, query, func(object *unstructured.Unstructured) error {
		if entry.Instances++; !render.Owns(options.Release, options.Namespace, object) {
			entry.Foreign = append(entry.Foreign, path.Join(object.GetNamespace(), object.GetName()))
		}
		return nil
	})
	if errors.Is(err, target.ErrUnreadable) {
		entry.Instances, err = -1, nil
	}
	return err
}

// Withdraw ends a request of which nothing is to be recorded, as the deployer meets its refusal in another way.
func (r *Request) Withdraw() {
	r.window.Close()
	r.tape.Stop()
}

// Live is the object as Before has found it, or nil.
func (r *Request) Live() *unstructured.Unstructured {
	return r.entry.Before
}

// After records the answer, and then does what the cluster would. It returns true if it has
// removed the cause of a refusal, so that the request can show what else is wrong.
func (g *Gate) After(ctx context.Context, r *Request, answer Answer) (again bool, err error) {
	r.window.Close()
	entry := r.entry
	entry.Calls = g.withWriters(r.tape.Stop())
	if err := g.Mirror.Lease.Err(); err != nil {
		return false, err
	}
	if entry.Sent = r.Body; r.Answered {
		answer.Warnings, entry.Warnings = entry.Warnings, nil
	} else if err := read(ctx, g.Mirror, &entry, answer); err != nil {
		return false, err
	}
	if entry.HasFault(refusal.MissingNamespace) && !r.retried {
		r.retried, r.tape = true, g.Mirror.Reviews.Record(refOf(r.Object))
		missing := g.append(entry).Faults[0].Subject
		g.madeUp = append(g.madeUp, missing)
		return true, g.Mirror.SupplyNamespace(ctx, missing)
	}
	readWarnings(&entry, answer.Warnings)
	if recorded := g.append(entry); !r.Answered {
		err = g.takeEffect(ctx, recorded, r.parkAs, answer.Warnings)
	}
	return false, err
}

func (g *Gate) takeEffect(ctx context.Context, entry *evidence.Entry, parkAs string, warnings []string) error {
	m, ref := g.Mirror, refOf(entry.Object)
	switch {
	case entry.Outcome == evidence.Kept && ref.Resource == crd.Resource && m.CRDs.Known(ref.Name) != nil:
		m.Lease.Parking.Untouched(m.CRDs.Known(ref.Name))
		return nil
	case entry.Outcome != evidence.Done, entry.Verb == render.VerbWrite && entry.Stored == nil:
		return nil
	case entry.Stored != nil:
		// The server may have made up its name.
		ref = mirror.RefTo(ref.Resource, entry.Stored)
	case ref.Resource == mirror.Namespaces && entry.Before != nil:
		g.deleted = append(g.deleted, ref.Name)
	}
	if err := m.Wrote(ctx, ref, entry.Stored); err != nil {
		return err
	}
	if definition := m.CRDs.Known(ref.Name); parkAs != "" && entry.Before == nil && definition.Conflict == "" {
		m.Lease.Parking.Park(pool.ParkedCRD{Stored: definition, Creation: parkAs, Warnings: warnings})
	}
	g.engines.Wrote(ref, entry.Stated)
	return g.waiting.wrote(ctx, entry)
}

// Refused records a failure that came without a write: the deployer could not build or adopt the
// object, or update it once more.
func (g *Gate) Refused(ctx context.Context, object *render.Object, verb render.Verb, answer Answer) error {
	api := object.Stated.GetAPIVersion()
	if verb == render.VerbBuild && slices.Contains(g.Mirror.Facts().Unavailable, api) {
		return fmt.Errorf("the deploy needs the aggregated API %s, which the cluster has but which does not answer; "+
			"kubectl get apiservices shows why", api)
	}
	entry := evidence.Entry{Object: object, Verb: verb}
	if err := cmp.Or(g.Mirror.Lease.Err(), read(ctx, g.Mirror, &entry, answer)); err != nil {
		return err
	}
	g.append(entry)
	return nil
}

// Raced records that a live object was not pruned, as another owner has taken it.
func (g *Gate) Raced(object *render.Object, live *unstructured.Unstructured, owner string) {
	g.append(evidence.Entry{
		Object: object, Verb: render.VerbDelete, Outcome: evidence.Raced, Before: live, Refusal: owner,
	})
}
