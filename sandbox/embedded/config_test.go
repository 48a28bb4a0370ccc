package embedded

import (
	"net"
	"os"
	"reflect"
	"testing"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/keyutil"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	"k8s.io/kubernetes/pkg/controlplane/apiserver"
	generated "k8s.io/kubernetes/pkg/generated/openapi"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A new release of Kubernetes may configure more than newSharedConfig does.
func TestTheConfigurationIsKubernetesOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	must(t, os.WriteFile("key", key, 0o600))
	must(t, os.WriteFile("egress", []byte(`apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: none}}}}]
`), 0o600))
	flags, err := parseFlags(t.Context(), []string{
		"--etcd-servers=unix://none", "--cert-dir=.", "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-account-issuer=https://none.invalid", "--service-account-key-file=key",
		"--service-account-signing-key-file=key", "--authorization-mode=RBAC", "--egress-selector-config-file=egress",
	})
	must(t, err)
	flags.SecureServing.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer flags.SecureServing.Listener.Close()

	ours, err := newSharedConfig(flags)
	must(t, err)
	theirs, _, storage, err := apiserver.BuildGenericConfig(flags.CompletedOptions,
		[]*runtime.Scheme{legacyscheme.Scheme, extensions.Scheme, aggregator.Scheme},
		controlplane.DefaultAPIResourceConfigSource(), generated.GetOpenAPIDefinitions, flags.InformerName)
	must(t, err)
	// These differ by design: the certificate for calls to itself, its two health checks, and a new token.
	theirs.SecureServing.SNICerts, theirs.LoopbackClientConfig.ServerName = nil, ""
	theirs.LoopbackClientConfig.BearerToken = ours.LoopbackClientConfig.BearerToken
	theirs.LoopbackClientConfig.CAData = ours.LoopbackClientConfig.CAData
	ours.LoopbackClientConfig.WrapTransport = nil
	ours.HealthzChecks, ours.LivezChecks = append(ours.HealthzChecks, nil), append(ours.LivezChecks, nil)
	// No verdict needs these: the page of flags, the documents' title, and etcd's egress and traces, which are off.
	etcd := &storage.StorageConfig.Transport
	theirs.Flagz, etcd.EgressLookup, etcd.TracerProvider = nil, nil, ours.storage.StorageConfig.Transport.TracerProvider
	theirs.OpenAPIConfig.Info, theirs.OpenAPIV3Config.Info = ours.OpenAPIConfig.Info, ours.OpenAPIV3Config.Info
	compare(t, "config", reflect.ValueOf(ours.Config), reflect.ValueOf(theirs), 5)
	compare(t, "storage", reflect.ValueOf(ours.storage), reflect.ValueOf(storage), 5)
}

// compare goes by plain values, by the lengths of collections, and for the rest by whether it is set.
func compare(t *testing.T, path string, ours, theirs reflect.Value, depth int) {
	switch kind := ours.Kind(); {
	case kind == reflect.Struct:
		for field := range ours.Type().Fields() {
			compare(t, path+"."+field.Name, ours.FieldByIndex(field.Index), theirs.FieldByIndex(field.Index), depth)
		}
	case kind == reflect.Slice || kind == reflect.Map:
		if ours.Len() != theirs.Len() {
			t.Errorf("%s has %d items, and Kubernetes' own %d", path, ours.Len(), theirs.Len())
		}
	case ours.IsZero() != theirs.IsZero(), (kind == reflect.String || ours.CanInt()) && !ours.Equal(theirs):
		t.Errorf("%s is %v, and Kubernetes' own %v", path, ours, theirs)
	case kind == reflect.Interface && !ours.IsNil() && ours.Elem().Type() != theirs.Elem().Type():
		t.Errorf("%s is a %s, and Kubernetes' own a %s", path, ours.Elem().Type(), theirs.Elem().Type())
	case kind == reflect.Pointer && !ours.IsNil() && depth > 0:
		compare(t, path, ours.Elem(), theirs.Elem(), depth-1)
	}
}
