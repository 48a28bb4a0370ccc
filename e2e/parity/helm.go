package parity

import (
	"context"
	"sync"
	"time"

	kube3 "helm.sh/helm/v3/pkg/kube"
	kube4 "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// patience only ends a test that hangs: no verdict waits for it.
const patience = 3 * time.Minute

// fieldManager guards Helm's global of that name, which render sets on each deploy.
var fieldManager sync.RWMutex

func init() {
	// The helm command does this; the SDK's default is the program's file name.
	kube3.ManagedFieldsManager, kube4.ManagedFieldsManager = "helm", "helm"
}

// Helm does "helm upgrade --install" with the unmodified SDK of a major. Helm's own failure is in
// the outcome.
func (c *Cluster) Helm(ctx context.Context, major int, command Command) (*Outcome, error) {
	return c.observe(ctx, command, func(config *rest.Config) error {
		fieldManager.RLock()
		defer fieldManager.RUnlock()
		if major == 3 {
			return helm3(clients{config, command.Namespace}, command)
		}
		return helm4(clients{config, command.Namespace}, command)
	})
}

// clients reads no file and no environment variable, so nothing can point Helm at another cluster.
// Like the helm command's, it finds kinds that appear during a run.
type clients struct {
	config    *rest.Config
	namespace string
}

func (c clients) ToRESTConfig() (*rest.Config, error) {
	return rest.CopyConfig(c.config), nil
}

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	return memory.NewMemCacheClient(client), nil
}

func (c clients) ToRESTMapper() (meta.RESTMapper, error) {
	client, err := c.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	return restmapper.NewDeferredDiscoveryRESTMapper(client), nil
}

func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: api.Context{Namespace: c.namespace}}
	return clientcmd.NewDefaultClientConfig(api.Config{}, overrides)
}
