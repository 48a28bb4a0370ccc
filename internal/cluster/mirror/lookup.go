package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/sandbox"
)

// isOurs is true of what is in the sandbox for chartcheck's own ends.
func isOurs(namespace, name string) bool {
	return sandbox.IsInternal(namespace, name) || strings.HasPrefix(name, deployerRole)
}

// Get reads an object as the cluster would now have it, without copying it.
func (m *Mirror) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if object, written := m.written[ref.key()]; written {
		return object, nil
	}
	return m.original(ctx, ref)
}

// Visit goes through objects as the cluster would now have them, without copying them.
func (m *Mirror) Visit(ctx context.Context, query target.Query, visit func(*unstructured.Unstructured) error) error {
	selector, err := labels.Parse(query.LabelSelector)
	if err != nil {
		return fmt.Errorf("reading the selector %q: %w", query.LabelSelector, err)
	}
	overlay := map[sandbox.Key]*unstructured.Unstructured{}
	for key, object := range m.assumed {
		overlay[key] = object.Unstructured
	}
	for key, object := range m.written {
		overlay[key] = object
	}
	err = m.visitOriginals(ctx, query, func(object *unstructured.Unstructured) error {
		if _, replaced := overlay[RefTo(query.Resource, object).key()]; replaced || isOurs(object.GetNamespace(), object.GetName()) {
			return nil
		}
		return visit(object)
	})
	for _, key := range sortedKeys(overlay) {
		object := overlay[key]
		if err == nil && object != nil && key.Resource == query.Resource.GroupResource() &&
			(query.Namespace == "" || query.Namespace == key.Namespace) && selector.Matches(labels.Set(object.GetLabels())) {
			err = visit(object)
		}
	}
	return err
}

func (m *Mirror) visitOriginals(ctx context.Context, query target.Query, visit func(*unstructured.Unstructured) error) error {
	if resource, served := m.onTarget(query.Resource); served {
		query.Resource = resource
		return m.target.List(ctx, query, visit)
	}
	if m.Facts().Kind != target.Blank || !m.mayHoldDefaults(query.Resource) {
		return nil
	}
	list, err := m.client(Ref{Resource: query.Resource, Namespace: query.Namespace}).List(ctx, metav1.ListOptions{LabelSelector: query.LabelSelector})
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = visit(&list.Items[i])
	}
	return err
}

// List collects what Visit goes through.
func (m *Mirror) List(ctx context.Context, query target.Query) (objects []*unstructured.Unstructured, err error) {
	err = m.Visit(ctx, query, func(object *unstructured.Unstructured) error {
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

// lookups answers the lookup function for one deploy. It gives a repeated question its first
// answer, so that a later render, made to find a line, sees what Helm's own did.
type lookups struct {
	ctx     context.Context
	mirror  *Mirror
	enabled bool
	mutex   sync.Mutex
	answers map[string]answer
}

type answer func(*http.Request) (*http.Response, error)

// Lookup returns the configuration for the templates' lookup function. It reaches no server.
func (m *Mirror) Lookup(ctx context.Context, enabled bool) *rest.Config {
	return m.config(&lookups{ctx: ctx, mirror: m, enabled: enabled, answers: map[string]answer{}})
}

func (l *lookups) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("lookup cannot %s", request.Method)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.answers[request.URL.Path] == nil {
		found, err := l.find(request)
		if err != nil {
			return nil, l.mirror.fail(err)
		}
		l.answers[request.URL.Path] = found
	}
	return l.answers[request.URL.Path](request)
}

func with[T any](value T) answer {
	return func(request *http.Request) (*http.Response, error) {
		return apipath.Answer(request, http.StatusOK, value)
	}
}

func refusal(err apierrors.APIStatus) answer {
	return func(request *http.Request) (*http.Response, error) { return apipath.Refuse(request, err) }
}

func notFound() answer {
	return refusal(apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false))
}

func (l *lookups) find(request *http.Request) (answer, error) {
	asked := apipath.Parse(request)
	if asked.Resource.Resource == "" {
		return l.discover(request.URL.Path), nil
	}
	ref := Ref{asked.Resource, asked.Namespace, asked.Name}
	if !l.enabled {
		return l.nothing(ref), nil
	}
	found, err := l.read(ref)
	if !errors.Is(err, target.ErrUnreadable) {
		return found, err
	}
	// The real Helm fails where its user may not read, so a rehearsal with those rights does too.
	if denied := apierrors.APIStatus(nil); l.mirror.deployer.isLimited() && errors.As(err, &denied) {
		return refusal(denied), nil
	}
	return l.nothing(ref), nil
}

// nothing is what a cluster without such objects would answer.
func (l *lookups) nothing(ref Ref) answer {
	l.mirror.addGap(GapLookup, ref.String())
	if ref.Name != "" {
		return notFound()
	}
	return with(l.emptyList(ref.Resource))
}

func (l *lookups) emptyList(resource schema.GroupVersionResource) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{}}
	list.SetAPIVersion(resource.GroupVersion().String())
	list.SetResourceVersion("1")
	list.SetKind("List")
	for _, entry := range l.mirror.Catalog.Entries(resource.Group) {
		if entry.Resource == resource {
			list.SetKind(entry.Kind + "List")
		}
	}
	return list
}

func (l *lookups) discover(path string) answer {
	name := strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")
	groupVersion, err := schema.ParseGroupVersion(name)
	resources, served := l.mirror.Catalog.Resources(groupVersion)
	if err != nil || !served {
		return notFound()
	}
	return with(metav1.APIResourceList{GroupVersion: name, APIResources: resources})
}

func (l *lookups) read(ref Ref) (answer, error) {
	if ref.Name != "" {
		object, err := l.mirror.Get(l.ctx, ref)
		if err != nil || object == nil {
			return notFound(), err
		}
		l.mirror.learnSecrets(object)
		return with(object), nil
	}
	list := l.emptyList(ref.Resource)
	err := l.mirror.Visit(l.ctx, target.Query{Resource: ref.Resource, Namespace: ref.Namespace}, func(object *unstructured.Unstructured) error {
		l.mirror.learnSecrets(object)
		list.Items = append(list.Items, *object)
		return nil
	})
	return with(list), err
}
