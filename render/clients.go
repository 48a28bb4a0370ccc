package render

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

func (c *Cluster) setDefaults() error {
	c.Lookup = cmp.Or(c.Lookup, c.Config)
	if c.Discovery == nil {
		client, err := discovery.NewDiscoveryClientForConfig(c.Config)
		if err != nil {
			return fmt.Errorf("making a client for Helm: %w", err)
		}
		c.Discovery = memory.NewMemCacheClient(client)
	}
	if c.Mapper == nil {
		c.Mapper = restmapper.NewDeferredDiscoveryRESTMapper(c.Discovery)
	}
	c.Observer = cmp.Or[Observer](c.Observer, crdWaiter{c.Mapper})
	return nil
}

// crdWaiter is the observer of a run that has none. It waits until each new CRD is served.
type crdWaiter struct{ mapper meta.RESTMapper }

func (crdWaiter) Built(context.Context, []*Object) error { return nil }
func (crdWaiter) Before(context.Context, *Step) error    { return nil }
func (crdWaiter) Await(context.Context, []*Step) error   { return nil }

func (w crdWaiter) After(ctx context.Context, step *Step) (bool, error) {
	// One with an invalid caBundle may never be served, and Helm itself waits only for those of crds/.
	if step.Stored == nil || !crd.Is(step.Stored) || step.Phase != PhaseCRDs && crd.HasInvalidBundle(step.Stored) {
		return false, nil
	}
	isServed := func(context.Context) (bool, error) {
		meta.MaybeResetRESTMapper(w.mapper)
		_, err := w.mapper.RESTMapping(crd.Kind(step.Stored))
		return err == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, isServed); err != nil {
		return false, fmt.Errorf("waiting for CRD %s to be served: %w", step.Stored.GetName(), err)
	}
	return false, nil
}

// clientGetter reads no file and no environment variable, so nothing can point Helm elsewhere.
type clientGetter struct {
	cluster Cluster
	config  *rest.Config
}

func (g clientGetter) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(g.config), nil }
func (g clientGetter) ToRESTMapper() (meta.RESTMapper, error) { return g.cluster.Mapper, nil }
func (g clientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.cluster.Discovery, nil
}

func (g clientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(api.Config{}, &clientcmd.ConfigOverrides{})
}

func (c *Cluster) lookupGetter() clientGetter {
	return clientGetter{*c, c.Lookup}
}
