package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

// lookups answers the lookup function for one deploy. It gives a repeated question its first
// answer, so that a later render, made to find a line, sees what Helm's own did.
type lookups struct {
	ctx     context.Context
	user    *User
	enabled bool
	mutex   sync.Mutex
	answers map[string]answer
}

type answer func(*http.Request) (*http.Response, error)

func (l *lookups) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("lookup cannot %s", request.Method)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.answers[request.URL.Path] == nil {
		found, err := l.find(request)
		if err != nil {
			return nil, l.user.mirror.Lease.Fail(err)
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

func refusing(err apierrors.APIStatus) answer {
	return func(request *http.Request) (*http.Response, error) { return apipath.Refuse(request, err) }
}

func notFound() answer {
	return refusing(
		apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false))
}

func (l *lookups) find(request *http.Request) (answer, error) {
	asked := apipath.Parse(request)
	if asked.Resource.Resource == "" {
		return l.discover(request.URL.Path), nil
	}
	ref := mirror.Ref{Resource: asked.Resource, Namespace: asked.Namespace, Name: asked.Name}
	if !l.enabled {
		return l.nothing(ref), nil
	}
	found, err := l.read(ref)
	if !errors.Is(err, target.ErrUnreadable) {
		return found, err
	}
	// The real Helm fails where its user may not read, so a rehearsal with those rights does too.
	if denied := apierrors.APIStatus(nil); l.user.IsLimited() && errors.As(err, &denied) {
		return refusing(denied), nil
	}
	return l.nothing(ref), nil
}

// nothing is what a cluster without such objects would answer.
func (l *lookups) nothing(ref mirror.Ref) answer {
	l.user.mirror.Gaps.Add(evidence.GapLookup, ref.String())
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
	for _, entry := range l.user.mirror.CRDs.APIs().Entries(resource.Group) {
		if entry.Resource == resource {
			list.SetKind(entry.Kind + "List")
		}
	}
	return list
}

func (l *lookups) discover(path string) answer {
	name := strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")
	groupVersion, err := schema.ParseGroupVersion(name)
	resources, served := l.user.mirror.CRDs.APIs().Resources(groupVersion)
	if err != nil || !served {
		return notFound()
	}
	return with(metav1.APIResourceList{GroupVersion: name, APIResources: resources})
}

func (l *lookups) read(ref mirror.Ref) (answer, error) {
	m := l.user.mirror
	if slices.Contains(m.Facts().Unannotated, ref.Resource.GroupResource().String()) {
		m.Gaps.Add(evidence.GapState, "the annotations of "+ref.String()+" for lookup")
	}
	if ref.Name != "" {
		object, err := m.State.Get(l.ctx, ref)
		if err != nil || object == nil {
			return notFound(), err
		}
		m.Saw(object)
		return with(object), nil
	}
	list := l.emptyList(ref.Resource)
	query := target.Query{Resource: ref.Resource, Namespace: ref.Namespace}
	err := m.State.List(l.ctx, query, func(object *unstructured.Unstructured) error {
		m.Saw(object)
		list.Items = append(list.Items, *object)
		return nil
	})
	return with(list), err
}
