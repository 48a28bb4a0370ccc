package embedded

import (
	"fmt"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	naming "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	"k8s.io/kubernetes/pkg/controlplane/apiserver"
	generated "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"
)

// newQuickConfig stands in for app.NewConfig, which spends a quarter of a second on two RSA keys for the
// server's calls to itself, and has no option against that. It heeds only the flags that every sandbox gives.
func newQuickConfig(flags options.CompletedOptions) (_ *app.Config, err error) {
	shared, err := newSharedConfig(flags)
	if err != nil {
		return nil, err
	}
	core, services, plugins, err := app.CreateKubeAPIServerConfig(
		flags, shared.Config, shared.informers, shared.storage)
	if err != nil {
		return nil, err
	}
	config, proxy := &app.Config{Options: flags, KubeAPIs: core}, core.ControlPlane.ProxyTransport
	conversions := webhook.NewDefaultAuthenticationInfoResolverWrapper(
		proxy, shared.EgressSelector, shared.LoopbackClientConfig, shared.TracerProvider)
	if config.ApiExtensions, err = apiserver.CreateAPIExtensionsConfig(*shared.Config, shared.informers, plugins,
		flags.CompletedOptions, flags.MasterCount, services, conversions); err != nil {
		return nil, err
	}
	config.Aggregator, err = apiserver.CreateAggregatorConfig(*shared.Config, flags.CompletedOptions,
		shared.informers, services, proxy, core.ControlPlane.PeerProxy, plugins)
	return config, err
}

// sharedConfig is what the three servers inside kube-apiserver have in common. A test sets it
// against the result of apiserver.BuildGenericConfig.
type sharedConfig struct {
	*server.Config
	flags     options.CompletedOptions
	self      *kubernetes.Clientset
	informers informers.SharedInformerFactory
	storage   *storage.DefaultStorageFactory
}

func newSharedConfig(flags options.CompletedOptions) (*sharedConfig, error) {
	c := &sharedConfig{Config: server.NewConfig(legacyscheme.Codecs), flags: flags}
	for _, step := range []func() error{c.listen, c.connectToItself, c.describeAPIs, c.connectToEtcd, c.guard} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *sharedConfig) listen() error {
	if err := c.flags.GenericServerRunOptions.ApplyTo(c.Config); err != nil {
		return err
	}
	return c.flags.SecureServing.SecureServingOptions.ApplyTo(&c.SecureServing)
}

// connectToItself trusts the serving certificate, where a stock server makes a second one.
func (c *sharedConfig) connectToItself() (err error) {
	if c.LoopbackClientConfig, err = loopbackConfig(c.SecureServing); err != nil {
		return err
	}
	if c.self, err = kubernetes.NewForConfig(c.LoopbackClientConfig); err != nil {
		return fmt.Errorf("making the server's client for itself: %w", err)
	}
	c.informers = informers.NewSharedInformerFactoryWithOptions(c.self, resync,
		informers.WithTransform(withoutManagedFields))
	return c.flags.Features.ApplyTo(c.Config, c.self, c.informers)
}

func (c *sharedConfig) describeAPIs() error {
	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generated.GetOpenAPIDefinitions)
	names := naming.NewDefinitionNamer(legacyscheme.Scheme, extensions.Scheme, aggregator.Scheme)
	c.OpenAPIConfig = server.DefaultOpenAPIConfig(definitions, names)
	c.OpenAPIV3Config = server.DefaultOpenAPIV3Config(definitions, names)
	c.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	return c.flags.APIEnablement.ApplyTo(c.Config, controlplane.DefaultAPIResourceConfigSource(), legacyscheme.Scheme)
}

func (c *sharedConfig) connectToEtcd() (err error) {
	layout := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(c.EffectiveVersion)
	layout.APIResourceConfig = c.MergedResourceConfig
	layout.DefaultResourceEncoding.SetEffectiveVersion(c.EffectiveVersion)
	if c.storage, err = layout.Complete(c.flags.Etcd).New(); err != nil {
		return err
	}
	c.storage.StorageConfig.StorageObjectCountTracker = c.StorageObjectCountTracker
	return c.flags.Etcd.ApplyWithStorageFactoryTo(c.storage, c.Config)
}

// guard says where the server may call, who may call it, and for what.
func (c *sharedConfig) guard() (err error) {
	if err := c.flags.EgressSelector.ApplyTo(c.Config); err != nil {
		return err
	}
	serving := wait.ContextForChannel(c.DrainedNotify())
	if err := c.flags.Authentication.ApplyTo(serving, &c.Authentication, c.SecureServing, c.EgressSelector,
		c.OpenAPIConfig, c.OpenAPIV3Config, c.self, c.informers, c.APIServerID); err != nil {
		return err
	}
	c.Authorization.Authorizer, c.RuleResolver, _, err = apiserver.BuildAuthorizer(
		serving, c.flags.CompletedOptions, c.EgressSelector, c.APIServerID, c.informers)
	return err
}
