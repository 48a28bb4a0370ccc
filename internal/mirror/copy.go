package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/record"
	"github.com/chartcheck/chartcheck/internal/target"
)

// parallelReads is how many requests the target gets at once.
const parallelReads = 16

func (r Ref) String() string {
	return r.Resource.Resource + " " + path.Join(r.Namespace, r.Name)
}

// isNameable is false where a client would refuse to make the request.
func (r Ref) isNameable() bool {
	return r.Name != "" && len(rest.IsValidPathSegmentName(r.Name)) == 0 && len(rest.IsValidPathSegmentName(r.Namespace)) == 0
}

// onTarget returns the resource at a version that the target serves: its own if it can.
func (m *Mirror) onTarget(resource schema.GroupVersionResource) (schema.GroupVersionResource, bool) {
	if _, served := m.Facts().Serves(resource); served {
		return resource, true
	}
	served, _, found := m.Facts().Resource(resource.GroupResource())
	return served, found
}

// original reads an object as it was before the run. It may be called from several goroutines.
func (m *Mirror) original(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if object, isAssumed := m.assumed[ref.key()]; isAssumed {
		return object.Unstructured, nil
	}
	if !ref.isNameable() {
		return nil, nil
	}
	if m.Facts().Kind == target.Blank {
		if !m.mayHoldDefaults(ref.Resource) || isOurs(ref.Namespace, ref.Name) {
			return nil, nil
		}
		return m.Stored(ctx, ref)
	}
	resource, served := m.onTarget(ref.Resource)
	if !served {
		return nil, nil
	}
	return m.target.Get(ctx, resource, ref.Namespace, ref.Name)
}

// mayHoldDefaults is true of the resources of which a new cluster has objects.
func (m *Mirror) mayHoldDefaults(resource schema.GroupVersionResource) bool {
	return m.ServesItself(resource) && resource != CRDs && slices.Contains([]string{
		"namespaces", "services", "serviceaccounts", "priorityclasses", "roles", "rolebindings", "clusterroles", "clusterrolebindings",
	}, resource.Resource)
}

// Copy makes the sandbox hold these objects and their namespaces as the target does. Where only
// an object's name is known, useStub says whether to store that or to take the object for absent.
func (m *Mirror) Copy(ctx context.Context, refs []Ref, useStub func(*unstructured.Unstructured) bool) error {
	for _, ref := range refs {
		if err := m.CopyNamespace(ctx, ref.Namespace); err != nil {
			return err
		}
	}
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return m.isKnown(ref) })
	objects, errs := make([]*unstructured.Unstructured, len(refs)), make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, ref := range refs {
		group.Go(func() error {
			objects[i], errs[i] = m.original(ctx, ref)
			return nil
		})
	}
	_ = group.Wait()
	for i, ref := range refs {
		object, err := objects[i], errs[i]
		if errors.Is(err, target.ErrOnlyMetadata) && useStub != nil && useStub(object) {
			err = nil
		}
		if err != nil {
			if object, err = nil, m.tolerate(err, GapExisting, ref.String()); err != nil {
				return err
			}
		}
		if err := m.keep(ctx, ref, object); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mirror) isKnown(ref Ref) bool {
	_, copied := m.copied[ref.key()]
	_, written := m.written[ref.key()]
	return copied || written || !ref.isNameable()
}

// keep stores what was read of an object, unless the run already knows of it.
func (m *Mirror) keep(ctx context.Context, ref Ref, object *unstructured.Unstructured) error {
	if m.isKnown(ref) {
		return nil
	}
	if ref.Resource == Namespaces {
		return m.CopyNamespace(ctx, ref.Name)
	}
	if m.copied[ref.key()] = object; object == nil {
		m.absent.Store(ref.key(), true)
	}
	switch {
	case object == nil && m.Facts().Kind != target.Blank && m.mayHoldDefaults(ref.Resource):
		return m.Sandbox.Remove(ctx, ref.key())
	case object == nil:
		return nil
	case ref.Resource.GroupResource() == CRDs.GroupResource():
		return m.keepCRD(ctx, object)
	case ref.Resource == quotas:
		m.withQuota.Insert(ref.Namespace)
		object = withQuotaStatus(object)
	}
	m.learnSecrets(object)
	return m.seed(ctx, ref.Resource, object)
}

func (m *Mirror) keepAll(ctx context.Context, resource schema.GroupVersionResource, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := m.keep(ctx, RefTo(resource, object), object); err != nil {
			return err
		}
	}
	return nil
}

// learnSecrets also looks inside a release record, whose manifest holds the release's Secrets.
func (m *Mirror) learnSecrets(object *unstructured.Unstructured) {
	m.redactor.AddSecret(object)
	if object.GetLabels()["owner"] != "helm" {
		return
	}
	if release, err := record.Decode(object); err == nil {
		manifests := release.Manifest
		for _, hook := range release.Hooks {
			manifests += "\n---\n" + hook.Manifest
		}
		for _, text := range strings.Split(manifests, "\n---") {
			// Most documents are not worth parsing.
			if strings.Contains(text, "Secret") && !strings.Contains(text, "\nkind: CustomResourceDefinition") {
				for _, document := range record.Documents(text) {
					m.redactor.AddSecret(document.Object)
				}
			}
		}
	}
}

// CopyNamespace copies a namespace with all in it that judges other objects.
func (m *Mirror) CopyNamespace(ctx context.Context, name string) error {
	ref := Ref{Namespaces, "", name}
	if m.isKnown(ref) {
		return nil
	}
	namespace, err := m.original(ctx, ref)
	if err != nil {
		if err := m.tolerate(err, GapState, "namespace "+name); err != nil {
			return err
		}
		namespace = newObject("v1", "Namespace", "", name)
	}
	if m.copied[ref.key()] = namespace; namespace == nil {
		return m.Sandbox.Remove(ctx, ref.key())
	}
	if err := m.seed(ctx, Namespaces, namespace); err != nil {
		return err
	}
	for _, resource := range []schema.GroupVersionResource{limitRanges, quotas} {
		objects, err := target.All(ctx, m.target, target.Query{Resource: resource, Namespace: name})
		if err != nil {
			err = m.tolerate(err, GapState, resource.Resource+" in "+name)
		} else {
			err = m.keepAll(ctx, resource, objects)
		}
		if err != nil {
			return err
		}
	}
	for _, wanted := range m.params {
		if wanted.perNamespace() {
			if err := m.copyParams(ctx, wanted, name); err != nil {
				return err
			}
		}
	}
	if err := m.deployer.enter(ctx, name); err != nil {
		return err
	}
	m.namespaces.Insert(name)
	return nil
}

// SupplyNamespace makes up a namespace that the target lacks, or is deleting.
func (m *Mirror) SupplyNamespace(ctx context.Context, name string) error {
	ref := Ref{Namespaces, "", name}
	if err := m.CopyNamespace(ctx, name); err != nil || !ref.isNameable() {
		return err
	}
	if existing := m.Current(ref); existing != nil && existing.GetDeletionTimestamp() == nil {
		return nil
	}
	m.written[ref.key()] = nil
	namespace := newObject("v1", "Namespace", "", name)
	namespace.SetLabels(map[string]string{corev1.LabelMetadataName: name})
	return errors.Join(m.supply(ctx, Namespaces, namespace), m.supply(ctx, serviceAccounts, newObject("v1", "ServiceAccount", name, "default")))
}

// supply stores an object that is neither the target's nor the chart's.
func (m *Mirror) supply(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	ref := RefTo(resource, object)
	if m.Current(ref) != nil {
		return nil
	}
	m.written[ref.key()] = object
	return m.seed(ctx, resource, object)
}

// CopyRelease copies a release's records, from the resource that holds them.
func (m *Mirror) CopyRelease(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) error {
	if err := m.CopyNamespace(ctx, namespace); err != nil {
		return err
	}
	records, err := m.List(ctx, target.Query{Resource: resource, Namespace: namespace, LabelSelector: record.Selector(name)})
	if err != nil {
		return m.tolerate(fmt.Errorf("reading the records of release %s: %w", name, err), GapRelease, name)
	}
	return m.keepAll(ctx, resource, records)
}

// Current is an object as the run last knew it, or nil. It must have been copied or written.
func (m *Mirror) Current(ref Ref) *unstructured.Unstructured {
	if object, written := m.written[ref.key()]; written {
		return object
	}
	return m.copied[ref.key()]
}

// Records is the resource that holds Helm's release records.
func Records(inConfigMaps bool) schema.GroupVersionResource {
	if inConfigMaps {
		return corev1.SchemeGroupVersion.WithResource("configmaps")
	}
	return corev1.SchemeGroupVersion.WithResource("secrets")
}

// Replace does what an administrator's "kubectl replace" does.
func (m *Mirror) Replace(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	ref := RefTo(resource, object)
	trial, err := m.submit(ctx, rest.ImpersonationConfig{}, Replace, ref, object, nil)
	if err != nil {
		return err
	} else if trial.Err != nil {
		return fmt.Errorf("the sandbox refused to replace %s: %w", ref, trial.Err)
	}
	m.written[ref.key()] = trial.Object
	return nil
}
