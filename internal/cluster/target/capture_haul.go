package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/engine"
)

// haul is what a capture has gathered so far. It is safe for concurrent use.
type haul struct {
	mutex     sync.Mutex
	resources map[schema.GroupResource]*gathered
	file      savedFile[map[string]any]
	// unannotated becomes that of the Facts.
	unannotated []string
}

// gathered is what is known of one resource, by objectKey.
type gathered struct {
	coverage
	objects map[string]*unstructured.Unstructured
	names   map[string]stub
	// thinned has the namespace of each object that the index leaves out.
	thinned map[string]string
}

func newHaul() *haul {
	return &haul{
		resources: map[schema.GroupResource]*gathered{},
		file: savedFile[map[string]any]{
			Schemas: map[string]*props{}, Fields: map[string]string{}, Shapes: shapes{},
			Engines: map[engine.Engine]engine.Settings{},
		},
	}
}

func (h *haul) with(resource schema.GroupResource, use func(*gathered)) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.resources[resource] == nil {
		h.resources[resource] = &gathered{
			objects: map[string]*unstructured.Unstructured{}, names: map[string]stub{}, thinned: map[string]string{},
		}
	}
	use(h.resources[resource])
}

func (h *haul) covers(resource schema.GroupResource, wanted scope) (covered bool) {
	h.with(resource, func(g *gathered) { covered = g.covers(wanted) })
	return covered
}

func (h *haul) complete(resource schema.GroupResource, part scope) {
	h.with(resource, func(g *gathered) { g.Complete = append(g.Complete, part) })
}

// held returns the objects gathered in full so far.
func (h *haul) held(resource schema.GroupResource) (objects []*unstructured.Unstructured) {
	h.with(resource, func(g *gathered) { objects = slices.SortedFunc(maps.Values(g.objects), byKey) })
	return objects
}

func (h *haul) gap(format string, args ...any) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.file.Gaps = append(h.file.Gaps, fmt.Sprintf(format, args...))
}

// excuse makes a gap of what is out of reach, and of an extension that is broken, as one whose
// conversion webhook is down. It leaves out the server's text, which names the user.
func (h *haul) excuse(err error, group, what string) error {
	var status apierrors.APIStatus
	switch {
	case errors.Is(err, ErrUnreadable):
		h.gap("%s: out of reach", what)
	case errors.As(err, &status) && status.Status().Code >= http.StatusInternalServerError && !catalog.IsBuiltIn(group):
		h.gap("%s: the server answers with status %d", what, status.Status().Code)
	default:
		return err
	}
	return nil
}

func (h *haul) keepName(resource schema.GroupResource, object *unstructured.Unstructured) {
	h.with(resource, func(g *gathered) {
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

// definition returns a resource's CRD, if that was saved.
func (h *haul) definition(resource schema.GroupResource) (crd *unstructured.Unstructured) {
	h.with(crds, func(g *gathered) { crd = g.objects[objectKey("", resource.String())] })
	return crd
}

func (h *haul) keepSchema(kind schema.GroupVersionKind, published *props) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if catalog.IsBuiltIn(kind.Group) {
		h.file.Fields[kindKey(kind)] = h.file.Shapes.add(published)
	} else {
		h.file.Schemas[kindKey(kind)] = published
	}
}

func (h *haul) finish(facts *Facts) *Saved {
	for _, groupVersion := range facts.Unavailable {
		h.gap("%s: the API does not answer", groupVersion)
	}
	file := h.file
	file.savedHeader = savedHeader{Format: formatName, Version: formatVersion}
	file.Gaps = slices.Compact(slices.Sorted(slices.Values(file.Gaps)))
	file.Cluster = savedCluster{Blank: facts.Kind == Blank, Facts: *facts}
	file.Cluster.Credentials = nil
	file.Cluster.Unannotated = sets.List(sets.New(slices.Concat(facts.Unannotated, h.unannotated)...))
	file.Resources = map[string]*savedResource[map[string]any]{}
	for resource, g := range h.resources {
		if saved := g.sorted(); len(saved.Complete)+len(saved.Objects)+len(saved.Names) > 0 {
			file.Resources[resource.String()] = saved
		}
	}
	return &Saved{file}
}

// sorted gives the same result in whatever order the reads ended.
func (g *gathered) sorted() *savedResource[map[string]any] {
	saved := &savedResource[map[string]any]{}
	for _, object := range slices.SortedFunc(maps.Values(g.objects), byKey) {
		saved.Objects = append(saved.Objects, object.Object)
	}
	for _, key := range slices.Sorted(maps.Keys(g.names)) {
		if g.objects[key] == nil {
			saved.Names = append(saved.Names, g.names[key])
		}
	}
	maps.DeleteFunc(g.thinned, func(key, _ string) bool { return g.objects[key] != nil })
	saved.ThinnedIn = slices.Compact(slices.Sorted(maps.Values(g.thinned)))
	// Wider scopes sort first, and make those inside them needless.
	slices.SortFunc(g.Complete, func(a, b scope) int {
		return cmp.Or(
			strings.Compare(a.Namespace, b.Namespace),
			strings.Compare(a.Name, b.Name),
			strings.Compare(a.Selector, b.Selector),
		)
	})
	for _, part := range g.Complete {
		if !saved.covers(part) {
			saved.Complete = append(saved.Complete, part)
		}
	}
	return saved
}
