// Package mirror makes a sandbox stand in for the target.
//
// It copies an object when a run first needs it, so the requests to the target grow with the
// chart and not with the cluster. What it could not read it keeps as gaps, for the report.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// The resources that the mirror itself deals in.
var (
	CRDs            = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	Namespaces      = corev1.SchemeGroupVersion.WithResource("namespaces")
	Services        = corev1.SchemeGroupVersion.WithResource("services")
	serviceAccounts = corev1.SchemeGroupVersion.WithResource("serviceaccounts")
	limitRanges     = corev1.SchemeGroupVersion.WithResource("limitranges")
	quotas          = corev1.SchemeGroupVersion.WithResource("resourcequotas")
	pods            = corev1.SchemeGroupVersion.WithResource("pods")
	claims          = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
)

// Ref names an object at a version.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// RefTo names an object of a resource.
func RefTo(resource schema.GroupVersionResource, object *unstructured.Unstructured) Ref {
	return Ref{resource, object.GetNamespace(), object.GetName()}
}

func (r Ref) key() sandbox.Key {
	return sandbox.Key{Resource: r.Resource.GroupResource(), Namespace: r.Namespace, Name: r.Name}
}

// Mirror serves one rehearsal. Only its transports may be used from several goroutines.
type Mirror struct {
	*Site
	Catalog  *catalog.Catalog
	target   target.Target
	base     *Base
	redactor *redact.Redactor

	// assumed is what --crds, --objects and repairs put in place of the target's objects.
	assumed map[sandbox.Key]sandbox.Object
	// copied is each object as the run found it; nil if there was none.
	copied map[sandbox.Key]*unstructured.Unstructured
	// absent has the keys of the copied objects that are not there and that nothing has touched since.
	absent sync.Map
	// written is each object as the run left it; nil if it deleted it.
	written    map[sandbox.Key]*unstructured.Unstructured
	crds       map[string]*CRD
	creating   map[*render.Step]*createRequest
	namespaces sets.Set[string]
	withQuota  sets.Set[string]
	addresses  func() (addressBook, error)
	// policies holds the policies and bindings in force, and params what those take.
	policies []sandbox.Object
	params   []params
	// ownPolicies says that the run has added to the target's admission policies.
	ownPolicies bool
	deployer    *deployer

	mutex sync.Mutex
	gaps  map[Gap]sets.Set[string]
	fault error
}

// Gap is a way in which the mirror falls short of the target.
type Gap int

// The gaps.
const (
	// GapState is cluster state that could not be read, such as its policies.
	GapState Gap = iota
	// GapExisting is an object of which it is not known whether, or how, it exists.
	GapExisting
	// GapLookup is a lookup that could not be answered.
	GapLookup
	// GapSchema is a CRD that was rebuilt from the OpenAPI documents.
	GapSchema
	// GapRelease is a release whose records could not be read.
	GapRelease
)

func (m *Mirror) addGap(gap Gap, what string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.gaps[gap] == nil {
		m.gaps[gap] = sets.New[string]()
	}
	m.gaps[gap].Insert(what)
}

// Gaps lists what fell into a gap, in order.
func (m *Mirror) Gaps(gap Gap) []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return sets.List(m.gaps[gap])
}

// tolerate turns "may not read" into a gap, and leaves other errors as they are.
func (m *Mirror) tolerate(err error, gap Gap, what string) error {
	if errors.Is(err, target.ErrUnreadable) {
		m.addGap(gap, what)
		return nil
	}
	return err
}

func (m *Mirror) fail(err error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.fault == nil {
		m.fault = err
	}
	return err
}

// Err returns a failure of the sandbox or the target that Helm may have taken for an answer.
func (m *Mirror) Err() error {
	if err := m.Sandbox.Err(); err != nil {
		return err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.fault
}

// Facts are the target's.
func (m *Mirror) Facts() *target.Facts {
	return m.target.Facts()
}

// Schema is a kind's schema as the target publishes it, or nil if that is out of reach.
func (m *Mirror) Schema(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.JSONSchemaProps, error) {
	published, err := m.target.Schema(ctx, kind)
	return published, m.tolerate(err, GapState, "the OpenAPI schema of "+kind.Kind)
}

// Webhooks are the target's admission webhook configurations, and those that are assumed.
func (m *Mirror) Webhooks() []*unstructured.Unstructured {
	configurations := slices.Clone(m.base.webhooks)
	for _, key := range sortedKeys(m.assumed) {
		if IsWebhookConfiguration(key.Resource) {
			configurations = append(configurations, m.assumed[key].Unstructured)
		}
	}
	return configurations
}

// IsWebhookConfiguration is true of the mutating and the validating kind.
func IsWebhookConfiguration(resource schema.GroupResource) bool {
	return resource == admissionv1.Resource("mutatingwebhookconfigurations") || resource == admissionv1.Resource("validatingwebhookconfigurations")
}

func sortedKeys[V any](objects map[sandbox.Key]V) []sandbox.Key {
	return slices.SortedFunc(maps.Keys(objects), func(a, b sandbox.Key) int {
		return slices.Compare([]string{a.Resource.String(), a.Namespace, a.Name}, []string{b.Resource.String(), b.Namespace, b.Name})
	})
}

func (m *Mirror) client(ref Ref) dynamic.ResourceInterface {
	return m.admin.Resource(ref.Resource).Namespace(ref.Namespace)
}

// Stored reads an object from the sandbox. It returns nil if there is none.
func (m *Mirror) Stored(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := m.client(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s from the sandbox: %w", ref.Resource.Resource, ref.Name, err)
	}
	return object, nil
}

func (m *Mirror) seed(ctx context.Context, resource schema.GroupVersionResource, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		m.absent.Delete(RefTo(resource, object).key())
	}
	return m.Sandbox.Seed(ctx, seedsOf(resource, objects)...)
}

func seedsOf(resource schema.GroupVersionResource, objects []*unstructured.Unstructured) []sandbox.Object {
	seeds := make([]sandbox.Object, len(objects))
	for i, object := range objects {
		seeds[i] = sandbox.Object{Resource: resource.GroupResource(), Unstructured: object}
	}
	return seeds
}

func newObject(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
