package pool

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/sandbox"
)

// Lease is a sandbox for one plan.
type Lease struct {
	*sandbox.Sandbox
	Parking *Parking
	// Version is what .Capabilities.KubeVersion is made of.
	Version version.Info
	// KnowsServiceRange is false if the range of cluster IPs is a default or a guess.
	KnowsServiceRange bool

	site       *site
	resettable sets.Set[string]
	// These have the API groups that a policy or a webhook has a rule for.
	groupsJudged, groupsJudgedByOthers sets.Set[string]
	fault                              atomic.Pointer[error]
}

// Seed stores objects as they are.
func (l *Lease) Seed(ctx context.Context, objects ...sandbox.Object) error {
	for _, object := range objects {
		if err := l.Vet(ctx, object, false); err != nil {
			return err
		}
	}
	return l.Sandbox.Seed(ctx, objects...)
}

// Remove deletes an object at once, whatever its finalizers.
func (l *Lease) Remove(ctx context.Context, key sandbox.Key) error {
	l.site.changed.Store(true)
	return l.Sandbox.Remove(ctx, key)
}

// AnswerWith must come before any write that a webhook could match.
func (l *Lease) AnswerWith(reviewer sandbox.Reviewer) {
	l.site.reviewer.Store(&reviewer)
}

// Fail keeps a failure of the sandbox or the target that Helm may take for an answer.
func (l *Lease) Fail(err error) error {
	l.fault.CompareAndSwap(nil, &err)
	return err
}

// Err returns the sandbox's end, or else the first failure.
func (l *Lease) Err() error {
	if fault := l.fault.Load(); fault != nil {
		return cmp.Or(l.Sandbox.Err(), *fault)
	}
	return l.Sandbox.Err()
}

// RoundTrip sends a request as an administrator. It keeps each failure to reach the sandbox, so
// that none passes for the chart's fault.
func (l *Lease) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.site.memory.RoundTrip(request)
	if err != nil {
		err = &url.Error{Op: request.Method, URL: request.URL.Path, Err: err}
		return nil, l.Fail(fmt.Errorf("the sandbox did not answer: %w", err))
	}
	return response, nil
}

// ConfigFor is for a client of the sandbox that goes through the transport.
func (l *Lease) ConfigFor(transport http.RoundTripper) *rest.Config {
	return l.site.config(transport)
}
