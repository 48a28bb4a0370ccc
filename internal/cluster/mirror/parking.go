package mirror

import (
	"context"
	"slices"
	"sync"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/sandbox"
)

// parking keeps CRDs established across a reset, since creating them is most of a run's work.
//
// A parked CRD is in etcd and hidden from Helm. It is claimed when the next run copies the same
// CRD or makes the same request, and removed when the next run needs its name for anything else.
type parking struct {
	mutex sync.Mutex
	crds  map[string]*parkedCRD
}

type parkedCRD struct {
	crd *CRD
	// request is what created it; nil if it was copied.
	request *createRequest
	claimed bool
}

// createRequest is all that the answer to creating a CRD depends on, and that answer's warnings.
type createRequest struct {
	text, variant string
	warnings      []string
}

// reopen returns what to keep in a reset: what the last run used, and left as it was.
func (p *parking) reopen() []sandbox.Key {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var keys []sandbox.Key
	for name, parked := range p.crds {
		if !parked.claimed || parked.crd.servedAs != "" {
			delete(p.crds, name)
			continue
		}
		parked.claimed = false
		keys = append(keys, Ref{CRDs, "", name}.key())
	}
	return keys
}

func (p *parking) claim(name string, fits func(*parkedCRD) bool) *CRD {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	parked := p.crds[name]
	if parked == nil || parked.claimed || !fits(parked) {
		return nil
	}
	parked.claimed = true
	return parked.crd
}

func (p *parking) hides(name string) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.crds[name] != nil && !p.crds[name].claimed
}

func (p *parking) forget(name string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.crds, name)
}

func (m *Mirror) park(definition *CRD, request *createRequest) {
	name := definition.Outline.Name
	// A reset puts the base's own form of a CRD back.
	if definition.Conflict != "" || slices.ContainsFunc(m.base.objects, func(o sandbox.Object) bool { return o.GetName() == name }) {
		return
	}
	m.parked.mutex.Lock()
	defer m.parked.mutex.Unlock()
	if m.parked.crds == nil {
		m.parked.crds = map[string]*parkedCRD{}
	}
	m.parked.crds[name] = &parkedCRD{crd: definition, request: request, claimed: true}
}

// evictParked removes the hidden CRDs that are in the way of this one.
func (m *Mirror) evictParked(ctx context.Context, definition *CRD) error {
	m.parked.mutex.Lock()
	defer m.parked.mutex.Unlock()
	var keys []sandbox.Key
	for name, parked := range m.parked.crds {
		if !parked.claimed && (name == definition.Outline.Name || !crd.Compatible(parked.crd.Outline, definition.Outline)) {
			keys = append(keys, Ref{CRDs, "", name}.key())
			delete(m.parked.crds, name)
		}
	}
	return m.Sandbox.Remove(ctx, keys...)
}
