package pool

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Parking keeps CRDs established across a reset, since creating them is most of a plan's work.
//
// A parked CRD is in etcd and hidden from Helm. It is claimed when the next plan copies the same
// CRD or makes the same request, and removed when that plan needs its name for anything else.
type Parking struct {
	site  *site
	mutex sync.Mutex
	crds  map[string]*parked
}

// ParkedCRD is a CRD, and how it came into the sandbox.
type ParkedCRD struct {
	*crd.Stored
	// Creation is all that the answer to its creation depended on. It is empty for a copy.
	Creation string
	Warnings []string
}

type parked struct {
	ParkedCRD
	// touched says that etcd may no longer hold it as it was parked.
	claimed, touched bool
}

func crdKey(name string) sandbox.Key {
	return sandbox.Key{Resource: crd.Resource.GroupResource(), Name: name}
}

// MayPark is false where a policy or a webhook could judge a CRD, by more than its request says.
func (l *Lease) MayPark() bool {
	return !l.groupsJudged.HasAny("*", crd.Resource.Group)
}

// Park offers a CRD that has just been stored to the next plan.
func (p *Parking) Park(definition ParkedCRD) {
	name := definition.Outline.Name
	// A reset puts a seed's own form back.
	if slices.ContainsFunc(p.site.seeds, func(seed sandbox.Object) bool { return seed.GetName() == name }) {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.crds[name] = &parked{ParkedCRD: definition, claimed: true}
}

// Claim brings the hidden CRD of this name into the plan, if there is one and it fits.
func (p *Parking) Claim(name string, fits func(ParkedCRD) bool) *ParkedCRD {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	found := p.crds[name]
	if found == nil || found.claimed || !fits(found.ParkedCRD) {
		return nil
	}
	found.claimed = true
	p.site.changed.Store(true)
	return &found.ParkedCRD
}

// Untouched says that the last write of a CRD has left it as it was.
func (p *Parking) Untouched(definition *crd.Stored) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if found := p.crds[definition.Outline.Name]; found != nil && found.Object == definition.Object {
		found.touched = false
	}
}

// Hides reports whether etcd has a CRD of this name that the plan must not see.
func (p *Parking) Hides(name string) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.crds[name] != nil && !p.crds[name].claimed
}

// makeWay removes the hidden CRDs that have one of the names of a CRD that is about to be stored.
func (p *Parking) makeWay(ctx context.Context, object *unstructured.Unstructured) error {
	// The server refuses one that does not convert, but must not find its name taken first.
	coming, err := crd.NewStored(object)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var keys []sandbox.Key
	for name, other := range p.crds {
		same := name == object.GetName()
		other.touched = other.touched || same
		if !other.claimed && (same || err == nil && !crd.Compatible(other.Outline, coming.Outline)) {
			keys = append(keys, crdKey(name))
			delete(p.crds, name)
		}
	}
	return p.site.Remove(ctx, keys...)
}

func (p *Parking) removeHidden(ctx context.Context) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var keys []sandbox.Key
	for name, each := range p.crds {
		if !each.claimed {
			keys = append(keys, crdKey(name))
			delete(p.crds, name)
		}
	}
	return p.site.Remove(ctx, keys...)
}

// reopen hides what the last plan used and left as it was, and returns that for a reset to keep.
func (p *Parking) reopen(keepsUnused bool) (keys []sandbox.Key) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for name, each := range p.crds {
		if !each.claimed && !keepsUnused || each.touched {
			delete(p.crds, name)
			continue
		}
		each.claimed, keys = false, append(keys, crdKey(name))
	}
	return keys
}
