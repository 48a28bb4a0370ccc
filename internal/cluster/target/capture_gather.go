package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// capture gathers a snapshot in steps, each of which reads in parallel.
type capture struct {
	from     Target
	facts    *Facts
	options  CaptureOptions
	included []schema.GroupResource

	mutex     sync.Mutex
	resources map[schema.GroupResource]*gathered
	file      savedFile
}

// gathered is what is known of one resource, by objectKey.
type gathered struct {
	complete []scope
	objects  map[string]*unstructured.Unstructured
	names    map[string]stub
	// thinned has the namespace of each object that the index leaves out.
	thinned map[string]string
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

func (c *capture) with(resource schema.GroupResource, use func(*gathered)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.resources[resource] == nil {
		c.resources[resource] = &gathered{objects: map[string]*unstructured.Unstructured{}, names: map[string]stub{}, thinned: map[string]string{}}
	}
	use(c.resources[resource])
}

func (c *capture) covers(resource schema.GroupResource, wanted scope) (covered bool) {
	c.with(resource, func(g *gathered) { covered = heldResource{complete: g.complete}.covers(wanted) })
	return covered
}

func (c *capture) complete(resource schema.GroupResource, part scope) {
	c.with(resource, func(g *gathered) { g.complete = append(g.complete, part) })
}

// held returns the objects gathered in full so far.
func (c *capture) held(resource schema.GroupResource) (objects []*unstructured.Unstructured) {
	c.with(resource, func(g *gathered) { objects = slices.SortedFunc(maps.Values(g.objects), byKey) })
	return objects
}

func (c *capture) gap(format string, args ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.file.Gaps = append(c.file.Gaps, fmt.Sprintf(format, args...))
}

// excuse makes a gap of what is out of reach, and of an extension that is broken, as one whose
// conversion webhook is down. It leaves out the server's text, which names the user.
func (c *capture) excuse(err error, group, what string) error {
	var status apierrors.APIStatus
	switch {
	case errors.Is(err, ErrUnreadable):
		c.gap("%s: out of reach", what)
	case errors.As(err, &status) && status.Status().Code >= http.StatusInternalServerError && !IsBuiltIn(group):
		c.gap("%s: the server answers with status %d", what, status.Status().Code)
	default:
		return err
	}
	return nil
}

// keep is the one place where an object enters in full, and so where secret data is held back.
func (c *capture) keep(resource schema.GroupResource, object *unstructured.Unstructured) {
	if isRecord(resource, object.GetLabels()) && !c.options.Releases && !c.options.Secrets {
		c.keepName(resource, object)
		return
	}
	kept := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	metadata, _ := object.Object["metadata"].(map[string]any)
	kept.Object["metadata"] = maps.Clone(metadata)
	kept.SetResourceVersion("")
	c.with(resource, func(g *gathered) { g.objects[keyOf(kept)] = kept })
}

func (c *capture) keepName(resource schema.GroupResource, object *unstructured.Unstructured) {
	c.with(resource, func(g *gathered) {
		if churns(resource) && metav1.GetControllerOf(object) != nil {
			g.thinned[keyOf(object)] = object.GetNamespace()
		} else {
			g.names[keyOf(object)] = newStub(resource, object)
		}
	})
}

// churns says whether controllers keep replacing a resource's objects under new names.
func churns(resource schema.GroupResource) bool {
	return slices.Contains([]string{
		"pods", "replicasets.apps", "controllerrevisions.apps", "jobs.batch", "endpointslices.discovery.k8s.io",
	}, resource.String())
}

// saveList falls back to one namespace for a user who may not list them all.
func (c *capture) saveList(ctx context.Context, query Query) error {
	resource := query.Resource.GroupResource()
	api, _ := c.facts.Serves(query.Resource)
	if !api.Namespaced {
		query.Namespace = ""
	}
	err := c.tryList(ctx, query)
	if err == nil {
		return nil
	}
	what := resource.String()
	if query.LabelSelector != "" {
		what += " labelled " + query.LabelSelector
	}
	own := c.ownNamespace()
	switch {
	case query.Namespace != "":
		what += " in namespace " + query.Namespace
	case errors.Is(err, ErrUnreadable) && api.Namespaced:
		query.Namespace = own
		if err := c.tryList(ctx, query); err == nil {
			what += " outside namespace " + own
		} else if !errors.Is(err, ErrUnreadable) {
			return c.excuse(err, resource.Group, what)
		}
	case errors.Is(err, ErrUnreadable) && resource == namespaces && !query.MetadataOnly:
		if err := c.saveObject(ctx, reference{query.Resource, "", own}); err != nil {
			return err
		}
	}
	return c.excuse(err, resource.Group, what)
}

func (c *capture) ownNamespace() string {
	return cmp.Or(c.options.Namespace, c.facts.Namespace)
}

func (c *capture) tryList(ctx context.Context, query Query) error {
	resource := query.Resource.GroupResource()
	err := c.from.List(ctx, query, func(object *unstructured.Unstructured) error {
		if query.MetadataOnly {
			c.keepName(resource, object)
		} else {
			c.keep(resource, object)
		}
		return nil
	})
	if err == nil {
		c.complete(resource, scope{Namespace: query.Namespace, Selector: query.LabelSelector})
	}
	return err
}

// reference names one object.
type reference struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (r reference) String() string {
	return r.resource.GroupResource().String() + " " + strings.TrimPrefix(objectKey(r.namespace, r.name), "/")
}

func (c *capture) saveObject(ctx context.Context, wanted reference) error {
	resource := wanted.resource.GroupResource()
	object, err := c.from.Get(ctx, wanted.resource, wanted.namespace, wanted.name)
	switch {
	case err != nil:
		return c.excuse(err, resource.Group, wanted.String())
	case object != nil:
		c.keep(resource, object)
	default:
		c.complete(resource, scope{Namespace: wanted.namespace, Name: wanted.name})
	}
	return nil
}

func (c *capture) finish() *Saved {
	for _, groupVersion := range c.facts.Unavailable {
		c.gap("%s: the API does not answer", groupVersion)
	}
	file, facts := c.file, c.facts
	file.savedHeader = savedHeader{Format: formatName, Version: formatVersion}
	file.Gaps = slices.Compact(slices.Sorted(slices.Values(file.Gaps)))
	file.Cluster = savedCluster{
		Blank: facts.Kind == Blank, Namespace: facts.Namespace, Version: facts.Version, Minor: facts.Minor,
		ServiceCIDRs: facts.ServiceCIDRs, ServiceCIDRsGuessed: facts.ServiceCIDRsGuessed,
		Groups: facts.Groups, Resources: facts.Resources, Unavailable: facts.Unavailable,
	}
	file.Resources = map[string]*savedResource{}
	for resource, g := range c.resources {
		if saved := g.sorted(); len(saved.Complete)+len(saved.Objects)+len(saved.Names) > 0 {
			file.Resources[resource.String()] = saved
		}
	}
	return &Saved{file}
}

// sorted gives the same result in whatever order the reads ended.
func (g *gathered) sorted() *savedResource {
	saved := &savedResource{}
	for _, object := range slices.SortedFunc(maps.Values(g.objects), byKey) {
		saved.Objects = append(saved.Objects, object.Object)
	}
	for _, key := range slices.Sorted(maps.Keys(g.names)) {
		if g.objects[key] == nil {
			saved.Names = append(saved.Names, g.names[key])
		}
	}
	for key, namespace := range g.thinned {
		if g.objects[key] == nil {
			saved.ThinnedIn = append(saved.ThinnedIn, namespace)
		}
	}
	saved.ThinnedIn = slices.Compact(slices.Sorted(slices.Values(saved.ThinnedIn)))
	// Wider scopes sort first, and make those inside them needless.
	slices.SortFunc(g.complete, func(a, b scope) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Selector, b.Selector))
	})
	for _, part := range g.complete {
		if !(heldResource{complete: saved.Complete, thinnedIn: saved.ThinnedIn}).covers(part) {
			saved.Complete = append(saved.Complete, part)
		}
	}
	return saved
}
