package parity

import (
	"context"
	"errors"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"

	"github.com/chartcheck/chartcheck/sandbox"
)

// Cluster is a sandbox that stands for a real cluster, with the controllers that Helm relies on.
type Cluster struct {
	*sandbox.Sandbox
	options sandbox.Options
	typed   *kubernetes.Clientset
	dynamic *dynamic.DynamicClient
	// born is the resource version at which it had only what every cluster has.
	born int
}

// Start boots a cluster. The caller must stop it.
func Start(ctx context.Context, options sandbox.Options) (*Cluster, error) {
	// Helm's client reads the OpenAPI documents.
	options.OpenAPI = true
	box, err := sandbox.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Sandbox: box, options: options,
		typed: kubernetes.NewForConfigOrDie(box.Config()), dynamic: dynamic.NewForConfigOrDie(box.Config()),
	}
	list, err := c.typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err == nil {
		c.born, err = strconv.Atoi(list.ResourceVersion)
	}
	if err != nil {
		return nil, errors.Join(err, box.Stop())
	}
	return c, nil
}

// Apply does what "kubectl apply --server-side --force-conflicts --namespace" does.
func (c *Cluster) Apply(ctx context.Context, namespace string, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		groups, err := restmapper.GetAPIGroupResources(c.typed.Discovery())
		if err != nil {
			return err
		}
		kind := object.GroupVersionKind()
		mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		if object.GetNamespace() == "" && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			object.SetNamespace(namespace)
		}
		client := c.dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace())
		options := metav1.ApplyOptions{FieldManager: "kubectl", Force: true}
		if _, err := client.Apply(ctx, object.GetName(), object, options); err != nil {
			return err
		}
		if err := c.Admit(ctx, mapping.Resource.GroupResource()); err != nil {
			return err
		}
	}
	return nil
}

// serversOwn are the resources that each server fills for itself.
var serversOwn = []string{
	"apiservices", "events", "flowschemas", "ipaddresses", "leases", "prioritylevelconfigurations", "servicecidrs",
}

// contents returns the objects that have been written since the cluster's start.
func (c *Cluster) contents(ctx context.Context) (objects []sandbox.Object, err error) {
	lists, err := c.typed.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	stored := discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(stored, lists))
	if err != nil {
		return nil, err
	}
	for resource := range resources {
		if slices.Contains(serversOwn, resource.Resource) {
			continue
		}
		items, err := c.list(ctx, resource)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			written, _ := strconv.Atoi(item.GetResourceVersion())
			if written > c.born && item.GetNamespace() != metav1.NamespaceSystem {
				objects = append(objects, sandbox.Object{Resource: resource.GroupResource(), Unstructured: item})
			}
		}
	}
	return objects, nil
}

// list leaves out the sandbox's own objects.
func (c *Cluster) list(
	ctx context.Context, resource schema.GroupVersionResource,
) ([]*unstructured.Unstructured, error) {
	list, err := c.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var items []*unstructured.Unstructured
	for _, item := range list.Items {
		if !sandbox.IsInternal(item.GetNamespace(), item.GetName()) {
			items = append(items, &item)
		}
	}
	return items, nil
}

// get returns nil for an object that does not exist.
func (c *Cluster) get(ctx context.Context, version string, key sandbox.Key) (*unstructured.Unstructured, error) {
	client := c.dynamic.Resource(key.Resource.WithVersion(version)).Namespace(key.Namespace)
	object, err := client.Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
