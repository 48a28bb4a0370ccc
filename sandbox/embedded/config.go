package embedded

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"time"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	naming "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/transport"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	"k8s.io/kubernetes/pkg/controlplane/apiserver"
	generated "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

// newConfig stands in for app.NewConfig, which spends a quarter of a second on two RSA keys for the
// server's calls to itself, and has no option against that. Here those calls trust the serving certificate.
func newConfig(flags options.CompletedOptions) (_ *app.Config, err error) {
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
	codecs := legacyscheme.Codecs
	if feature.DefaultFeatureGate.Enabled(features.CBORServingAndStorage) {
		codecs = serializer.NewCodecFactory(legacyscheme.Scheme, serializer.WithSerializer(cbor.NewSerializerInfo))
	}
	c := &sharedConfig{Config: server.NewConfig(codecs), flags: flags}
	for _, step := range []func() error{c.listen, c.describeAPIs, c.connect, c.guard} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *sharedConfig) listen() (err error) {
	if err := cmp.Or(c.flags.GenericServerRunOptions.ApplyTo(c.Config),
		c.flags.SecureServing.SecureServingOptions.ApplyTo(&c.SecureServing)); err != nil {
		return err
	}
	certificate, _ := c.SecureServing.Cert.CurrentCertKeyContent()
	loopback, err := c.SecureServing.NewClientConfig(certificate)
	if err != nil {
		return err
	}
	loopback.BearerToken, loopback.ContentType = rand.Text(), runtime.ContentTypeProtobuf
	c.LoopbackClientConfig, loopback.DisableCompression = loopback, true
	loopback.Wrap(firstGoesAlone())
	if c.self, err = kubernetes.NewForConfig(loopback); err != nil {
		return fmt.Errorf("making the server's client for itself: %w", err)
	}
	const resync = 10 * time.Minute
	c.informers = informers.NewSharedInformerFactoryWithOptions(c.self, resync,
		informers.WithTransform(withoutManagedFields), informers.WithInformerName(c.flags.InformerName))
	c.LongRunningFunc = filters.BasicLongRunningRequestCheck(
		sets.NewString("watch", "proxy"), sets.NewString("attach", "exec", "log", "portforward", "proxy"))
	return c.flags.Features.ApplyTo(c.Config, c.self, c.informers)
}

// firstGoesAlone lets dozens of informers share the first request's connection, and not each dial one.
func firstGoesAlone() transport.WrapperFunc {
	var first sync.Once
	return func(next http.RoundTripper) http.RoundTripper {
		return apipath.RoundTripper(func(request *http.Request) (response *http.Response, err error) {
			if first.Do(func() { response, err = next.RoundTrip(request) }); response != nil || err != nil {
				return response, err
			}
			return next.RoundTrip(request)
		})
	}
}

// withoutManagedFields is what admission sees of a cached object, such as a policy's parameters.
func withoutManagedFields(cached any) (any, error) {
	if object, hasMetadata := cached.(metav1.Object); hasMetadata && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
	}
	return cached, nil
}

func (c *sharedConfig) describeAPIs() error {
	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generated.GetOpenAPIDefinitions)
	names := naming.NewDefinitionNamer(legacyscheme.Scheme, extensions.Scheme, aggregator.Scheme)
	c.OpenAPIConfig = server.DefaultOpenAPIConfig(definitions, names)
	c.OpenAPIV3Config = server.DefaultOpenAPIV3Config(definitions, names)
	c.OpenAPIConfig.Info.Title, c.OpenAPIV3Config.Info.Title = "Kubernetes", "Kubernetes"
	c.AggregatedDiscoveryGroupManager, c.Flagz = aggregated.NewResourceManager("apis"), c.flags.Flagz
	return c.flags.APIEnablement.ApplyTo(c.Config, controlplane.DefaultAPIResourceConfigSource(), legacyscheme.Scheme)
}

// connect sets up the ways out: to etcd, and to the egress socket.
func (c *sharedConfig) connect() (err error) {
	if err := c.flags.EgressSelector.ApplyTo(c.Config); err != nil {
		return err
	} else if err := c.flags.Traces.ApplyTo(c.EgressSelector, c.Config); err != nil {
		return err
	}
	etcd := &c.flags.Etcd.StorageConfig.Transport
	etcd.EgressLookup, etcd.TracerProvider = c.EgressSelector.Lookup, c.TracerProvider
	layout := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(c.EffectiveVersion)
	layout.APIResourceConfig = c.MergedResourceConfig
	layout.DefaultResourceEncoding.SetEffectiveVersion(c.EffectiveVersion)
	if c.storage, err = layout.Complete(c.flags.Etcd).New(); err != nil {
		return err
	}
	c.storage.StorageConfig.StorageObjectCountTracker = c.StorageObjectCountTracker
	return c.flags.Etcd.ApplyWithStorageFactoryTo(c.storage, c.Config)
}

func (c *sharedConfig) guard() (err error) {
	serving := wait.ContextForChannel(c.DrainedNotify())
	if err := c.flags.Authentication.ApplyTo(serving, &c.Authentication, c.SecureServing, c.EgressSelector,
		c.OpenAPIConfig, c.OpenAPIV3Config, c.self, c.informers, c.APIServerID); err != nil {
		return err
	}
	c.Authorization.Authorizer, c.RuleResolver, _, err = apiserver.BuildAuthorizer(
		serving, c.flags.CompletedOptions, c.EgressSelector, c.APIServerID, c.informers)
	return cmp.Or(err, c.flags.Audit.ApplyTo(c.Config))
}
