package mirror

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Site is a sandbox that serves one mirror after another.
type Site struct {
	Sandbox *sandbox.Sandbox
	// publishesOpenAPI is false of an embedded server that was started without it, for speed.
	publishesOpenAPI bool
	transport        http.RoundTripper
	admin            *dynamic.DynamicClient
	// own is what the server serves itself.
	own          *catalog.Catalog
	ownGroups    []*metav1.APIGroup
	ownResources []*metav1.APIResourceList

	uses int
	// spent says that a reset would not give what a new sandbox does.
	spent  bool
	parked *parking
}

// NewSite takes a sandbox that was just started.
func NewSite(box *sandbox.Sandbox, publishesOpenAPI bool) (_ *Site, err error) {
	site := &Site{Sandbox: box, publishesOpenAPI: publishesOpenAPI, parked: &parking{}}
	if site.transport, err = rest.TransportFor(box.Config()); err != nil {
		return nil, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	config := site.config(site.transport)
	if site.admin, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		site.ownGroups, site.ownResources, err = client.ServerGroupsAndResources()
	}
	if err != nil {
		return nil, fmt.Errorf("asking the sandbox what it serves: %w", err)
	}
	site.ownGroups = slices.DeleteFunc(site.ownGroups, func(group *metav1.APIGroup) bool { return !isBuiltInGroup(group.Name) })
	site.own = catalog.New(box.Version(), site.ownGroups, site.ownResources, nil)
	return site, nil
}

func (s *Site) config(transport http.RoundTripper) *rest.Config {
	return &rest.Config{Host: s.Sandbox.Config().Host, Transport: transport, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// Reusable reports whether the site can serve another mirror.
func (s *Site) Reusable() bool {
	// The server's own caches and metrics grow a little with each use.
	const mostUses = 200
	return s.uses < mostUses && !s.spent && s.Sandbox.Err() == nil
}

func isBuiltInGroup(group string) bool {
	return group == CRDs.Group || group == "apiregistration.k8s.io" || scheme.Scheme.IsGroupRegistered(group)
}

// ServesItself reports whether the resource is built into the sandbox's server.
func (s *Site) ServesItself(resource schema.GroupVersionResource) bool {
	resources, _ := s.own.Resources(resource.GroupVersion())
	return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}

// View is how the target is to be seen.
type View struct {
	Target target.Target
	Base   *Base
	// Version is what .Capabilities.KubeVersion is made of.
	Version version.Info
	// APIVersions are added to .Capabilities.
	APIVersions []string
	// Redactor is told of each Secret that is read.
	Redactor *redact.Redactor
}

// Open resets the sandbox and returns a new mirror in it. The last one must no longer be used.
func (s *Site) Open(ctx context.Context, view View) (*Mirror, error) {
	if slices.ContainsFunc(view.Base.objects, s.lacksSchemasFor) {
		return nil, ErrNeedsOpenAPI
	}
	if s.uses > 0 {
		if err := s.Sandbox.Reset(ctx, s.parked.reopen()...); err != nil {
			s.spent = true
			return nil, err
		}
	}
	s.uses++
	m := &Mirror{
		Site: s, Catalog: s.catalogFor(view), target: view.Target, base: view.Base, redactor: view.Redactor,
		assumed: map[sandbox.Key]sandbox.Object{}, crds: map[string]*CRD{}, gaps: map[Gap]sets.Set[string]{},
		copied: map[sandbox.Key]*unstructured.Unstructured{}, written: map[sandbox.Key]*unstructured.Unstructured{},
		namespaces: sets.New[string](), withQuota: sets.New[string](), creating: map[*render.Step]*createRequest{},
		params: slices.Clone(view.Base.params), policies: slices.Clone(view.Base.objects),
	}
	m.addresses = sync.OnceValues(func() (addressBook, error) { return m.readAddresses(ctx) })
	for _, what := range view.Base.unreadable {
		m.addGap(GapState, what)
	}
	for _, object := range view.Base.objects {
		m.redactor.AddSecret(object.Unstructured)
	}
	for _, wanted := range m.params {
		m.follow(wanted)
	}
	return m, nil
}

// catalogFor takes Kubernetes' own APIs from the sandbox when the target is blank, or is
// rehearsed at another version than it has.
func (s *Site) catalogFor(view View) *catalog.Catalog {
	facts := view.Target.Facts()
	if facts.Minor == s.Sandbox.Minor() {
		return catalog.New(view.Version, facts.Groups, facts.Resources, view.APIVersions)
	}
	groups := slices.DeleteFunc(slices.Clone(facts.Groups), func(group *metav1.APIGroup) bool { return isBuiltInGroup(group.Name) })
	resources := slices.DeleteFunc(slices.Clone(facts.Resources), func(list *metav1.APIResourceList) bool {
		group, _, hasGroup := strings.Cut(list.GroupVersion, "/")
		return !hasGroup || isBuiltInGroup(group)
	})
	return catalog.New(view.Version, slices.Concat(groups, s.ownGroups), slices.Concat(resources, s.ownResources), view.APIVersions)
}
