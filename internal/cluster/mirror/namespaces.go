package mirror

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
)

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
