// Package pool starts sandboxes, and alone decides whether one is used again.
package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/recall"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Pool keeps one sandbox from plan to plan. The zero value is ready.
type Pool struct {
	// Program runs the sandbox's server. It defaults to this program.
	Program string

	site *site
}

// Need describes the sandbox that a plan needs.
type Need struct {
	Cluster plan.Cluster
	Facts   *target.Facts
	// Seed returns what to store before the server starts. It is called while the server boots.
	Seed func(context.Context) ([]sandbox.Object, error)
	// Public is for other programs to use: it has OpenAPI documents, reports the target's version,
	// and calls no webhook.
	Public bool
	// IsVariant says that the plans before and after it are of the same chart, whose CRDs all stay parked.
	IsVariant bool
	// Log receives the logs of a sandbox that has to be started. It may be nil.
	Log      io.Writer
	Progress func(text string)
}

// site is a running sandbox, with what has been done to it.
type site struct {
	*sandbox.Sandbox
	options  sandbox.Options
	seeds    []sandbox.Object
	memory   *recall.Memory
	isPublic bool
	// reviewer is the current plan's.
	reviewer atomic.Pointer[sandbox.Reviewer]
	// own is what the server serves itself.
	own     catalog.Catalog
	parking *Parking
	// groups has the resource, CRDs or APIServices, that first served each API group.
	groups sync.Map

	// resets counts the plans before this one, and changed says that this one has begun.
	resets  int
	changed atomic.Bool
	// spent says that a reset may not give what a new sandbox does.
	spent atomic.Bool
}

// Lease returns a sandbox that is as good as new. The last lease must no longer be used.
func (p *Pool) Lease(ctx context.Context, need Need) (*Lease, error) {
	options, err := p.chooseServer(ctx, need)
	if err != nil {
		return nil, err
	}
	if reused, err := p.reuse(ctx, options, need); err != nil {
		return nil, err
	} else if !reused {
		if err := p.start(ctx, options, need); err != nil {
			return nil, err
		}
	}
	lease := &Lease{Sandbox: p.site.Sandbox, Parking: p.site.parking, site: p.site}
	lease.Version = kubeVersion(need, p.site.Version(), p.site.Minor())
	lease.KnowsServiceRange = len(need.Cluster.ServiceCIDRs) > 0 ||
		len(need.Facts.ServiceCIDRs) > 0 && !need.Facts.ServiceCIDRsGuessed
	lease.vetSeeds()
	return lease, nil
}

func (p *Pool) start(ctx context.Context, options sandbox.Options, need Need) (err error) {
	if err := p.Close(); err != nil {
		return err
	}
	need.Progress("starting the sandbox")
	s := &site{options: options, isPublic: need.Public}
	if options.Log = need.Log; !need.Public {
		options.Egress = s.review
	}
	options.Seed = func(ctx context.Context) (_ []sandbox.Object, err error) {
		s.seeds, err = need.Seed(ctx)
		return s.seeds, err
	}
	if s.Sandbox, err = sandbox.Start(ctx, options); err != nil {
		return err
	}
	if wanted := need.Cluster.Minor; wanted != 0 && wanted != s.Minor() {
		err = fmt.Errorf("%s is Kubernetes 1.%d, but 1.%d was asked for", options.Binary, s.Minor(), wanted)
	} else if err = s.connect(); err != nil {
		err = fmt.Errorf("asking the sandbox what it serves: %w", err)
	}
	if err != nil {
		return errors.Join(err, s.Stop())
	}
	s.parking = &Parking{site: s, crds: map[string]*parked{}}
	p.site = s
	return nil
}

func (s *site) review(ctx context.Context, webhook sandbox.Webhook, review []byte) ([]byte, error) {
	if reviewer := s.reviewer.Load(); reviewer != nil {
		return (*reviewer)(ctx, webhook, review)
	}
	return nil, errors.New("no plan is being played")
}

func (s *site) connect() error {
	server, err := rest.TransportFor(s.Config())
	if err != nil {
		return err
	}
	s.memory = recall.New(s.Sandbox, server, s.review)
	client, err := discovery.NewDiscoveryClientForConfig(s.config(server))
	if err != nil {
		return err
	}
	groups, resources, err := client.ServerGroupsAndResources()
	if failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err); isPartial {
		// The sandbox cannot reach an aggregated API that it was given.
		maps.DeleteFunc(failed, func(api schema.GroupVersion, _ error) bool { return !catalog.IsBuiltIn(api.Group) })
		if len(failed) == 0 {
			err = nil
		}
	}
	groups = slices.DeleteFunc(groups, func(group *metav1.APIGroup) bool { return !catalog.IsBuiltIn(group.Name) })
	s.own = catalog.New(groups, resources)
	return err
}

func (s *site) config(transport http.RoundTripper) *rest.Config {
	return &rest.Config{Host: s.Config().Host, Transport: transport, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// Close stops the sandbox.
func (p *Pool) Close() error {
	if p.site == nil {
		return nil
	}
	defer func() { p.site = nil }()
	return p.site.Stop()
}
