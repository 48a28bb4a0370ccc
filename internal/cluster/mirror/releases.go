package mirror

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/record"
)

// learnSecrets also looks inside a release record, whose manifest holds the release's Secrets.
func (m *Mirror) learnSecrets(object *unstructured.Unstructured) {
	m.redactor.AddObject(object)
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
