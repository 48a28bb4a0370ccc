package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Whole returns all of a captured target, for a sandbox that other programs will use.
func Whole(saved *target.Saved) (objects []sandbox.Object, err error) {
	err = saved.Each(func(resource schema.GroupResource, object *unstructured.Unstructured) error {
		if resource == CRDs.GroupResource() {
			definition, err := newCRD(object)
			if err != nil {
				return err
			}
			object = withoutConversion(object, definition.Resource().Version)
		}
		if !isOurs(object.GetNamespace(), object.GetName()) {
			objects = append(objects, sandbox.Object{Resource: resource, Unstructured: object})
		}
		return nil
	})
	return objects, err
}

// Publish waits until other programs can find the run's CRDs, in discovery and in OpenAPI.
func (m *Mirror) Publish(ctx context.Context) error {
	for _, key := range sortedKeys(m.assumed) {
		if key.Resource == CRDs.GroupResource() {
			if _, err := m.CRD(ctx, key.Name); err != nil {
				return err
			}
		}
	}
	var awaited []schema.GroupVersionResource
	for _, definition := range m.crds {
		if resource := definition.Resource(); resource.Version != "" && definition.Conflict == "" {
			if _, err := m.Serve(ctx, resource); err != nil {
				return err
			}
			awaited = append(awaited, resource)
		}
	}
	client, err := discovery.NewDiscoveryClientForConfig(m.config(m.transport))
	if err != nil {
		return fmt.Errorf("making a client for the sandbox: %w", err)
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return m.hasPublished(client, awaited), m.Sandbox.Err()
	})
	if err != nil {
		return fmt.Errorf("waiting for the sandbox to publish its CRDs: %w", err)
	}
	return m.Sandbox.Settle(ctx, pods.GroupResource())
}

func (m *Mirror) hasPublished(client *discovery.DiscoveryClient, resources []schema.GroupVersionResource) bool {
	// What fails to answer is simply not there yet.
	_, lists, _ := client.ServerGroupsAndResources()
	served := target.Facts{Resources: lists}
	paths, err := client.OpenAPIV3().Paths()
	const openAPIV3Minor = 24
	return !slices.ContainsFunc(resources, func(resource schema.GroupVersionResource) bool {
		_, found := served.Serves(resource)
		explained := m.Sandbox.Minor() < openAPIV3Minor || err == nil && paths["apis/"+resource.GroupVersion().String()] != nil
		return !found || !explained
	})
}
