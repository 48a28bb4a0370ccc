// Package needs finds out whether a deploy's objects get what they need once they are stored: the
// objects that they refer to, the Pods that bind or free their claims, and the hooks that make way for them.
package needs

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// survey is of one operation. It asks the target for a list only to confirm what looks like a fault.
type survey struct {
	*timeline
	e *evidence.Evidence
	// running are the deploy's workloads, and writes the indexes of all its writes that took effect.
	running []running
	writes  []int
	// brought is what the plan has put into the cluster beside this deploy's objects, once it is asked for.
	brought []*unstructured.Unstructured
	// used are the objects that something refers to.
	used    map[workload.Target]bool
	listed  map[listing]listed
	granted map[grantee]granted
}

type running struct {
	*workload.Workload
	entry int
}

// Survey fills in the evidence's Needs.
func Survey(ctx context.Context, m *mirror.Mirror, e *evidence.Evidence) error {
	s := newSurvey(m, e)
	for _, ask := range []func(context.Context) error{s.findLacks, s.findHeldClaims, s.findIdleClaims, s.findDeleters} {
		if err := ask(ctx); err != nil {
			return err
		}
	}
	return nil
}

func newSurvey(m *mirror.Mirror, e *evidence.Evidence) *survey {
	s := &survey{
		timeline: newTimeline(m, e), e: e,
		used: map[workload.Target]bool{}, listed: map[listing]listed{}, granted: map[grantee]granted{},
	}
	for index, entry := range e.Journal {
		if !entry.Did(render.VerbWrite) || entry.Stored == nil || entry.Phase == render.PhaseRecord {
			continue
		}
		s.writes = append(s.writes, index)
		if runs, _ := workload.Of(entry.Stored); runs != nil { // The gate has read it.
			s.running = append(s.running, running{runs, index})
		}
	}
	return s
}
