package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/sandbox"
)

// Whole returns all of a captured target, for a sandbox that other programs will use.
func Whole(saved *target.Saved) (seeds []sandbox.Object, err error) {
	err = saved.Each(func(resource schema.GroupResource, object *unstructured.Unstructured) error {
		if resource == crd.Resource.GroupResource() {
			definition, err := crd.NewStored(object)
			if err != nil {
				return err
			}
			object = definition.WithoutConversion(definition.Resource().Version)
		}
		if !isOurs(object.GetNamespace(), object.GetName()) {
			seeds = append(seeds, sandbox.Object{Resource: resource, Unstructured: object})
		}
		return nil
	})
	return seeds, err
}

// Publish waits until other programs can find the plan's CRDs, in discovery and in OpenAPI.
func (c *CRDs) Publish(ctx context.Context) error {
	for key := range c.mirror.State.assumed {
		if key.Resource == crd.Resource.GroupResource() {
			if _, err := c.Get(ctx, key.Name); err != nil {
				return err
			}
		}
	}
	for _, resource := range c.served() {
		if _, err := c.Serve(ctx, resource); err != nil {
			return err
		}
	}
	err := c.await(ctx, func(client *discovery.DiscoveryClient) func(schema.GroupVersionResource) bool {
		// What fails to answer is simply not there yet.
		groups, lists, _ := client.ServerGroupsAndResources()
		paths, _ := client.OpenAPIV3().Paths()
		const openAPIV3Minor = 24
		return func(resource schema.GroupVersionResource) bool {
			return catalog.New(groups, lists).Serves(resource) &&
				(c.mirror.Lease.Minor() < openAPIV3Minor || paths["apis/"+resource.GroupVersion().String()] != nil)
		}
	})
	return cmp.Or(err, c.mirror.Lease.Settle(ctx, corev1.Resource("pods")))
}

// AwaitOpenAPI waits until the document by which a client validates has the plan's CRDs.
func (c *CRDs) AwaitOpenAPI(ctx context.Context) error {
	return c.await(ctx, func(client *discovery.DiscoveryClient) func(schema.GroupVersionResource) bool {
		request := client.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json")
		document, err := request.DoRaw(ctx)
		if err != nil {
			return nil
		}
		return func(resource schema.GroupVersionResource) bool {
			return bytes.Contains(document,
				fmt.Appendf(nil, `"/apis/%s/%s"`, resource.GroupVersion(), resource.Resource))
		}
	})
}

func (c *CRDs) served() (resources []schema.GroupVersionResource) {
	for _, definition := range c.known {
		if resource := definition.Resource(); resource.Version != "" && definition.Conflict == "" {
			resources = append(resources, resource)
		}
	}
	return resources
}

// A listing reads what the server has published, and returns a test for that; nil if it got no answer.
type listing func(*discovery.DiscoveryClient) func(schema.GroupVersionResource) bool

func (c *CRDs) await(ctx context.Context, read listing) error {
	lease := c.mirror.Lease
	client, err := discovery.NewDiscoveryClientForConfig(lease.ConfigFor(lease))
	if err != nil {
		return fmt.Errorf("making a client for the sandbox: %w", err)
	}
	hasAll := func(context.Context) (bool, error) {
		has := read(client)
		lacks := func(resource schema.GroupVersionResource) bool { return !has(resource) }
		return has != nil && !slices.ContainsFunc(c.served(), lacks), lease.Err()
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, hasAll); err != nil {
		return fmt.Errorf("waiting for the sandbox to publish its CRDs: %w", err)
	}
	return nil
}
