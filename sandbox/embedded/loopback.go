package embedded

import (
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

// resync is how often the server's controllers look at their whole caches again.
const resync = 10 * time.Minute

// loopbackConfig is for the server's calls to itself.
func loopbackConfig(serving *server.SecureServingInfo) (*rest.Config, error) {
	certificate, _ := serving.Cert.CurrentCertKeyContent()
	config, err := serving.NewClientConfig(certificate)
	if err != nil {
		return nil, err
	}
	config.BearerToken, config.ContentType, config.DisableCompression = rand.Text(), runtime.ContentTypeProtobuf, true
	config.Wrap(firstGoesAlone())
	return config, nil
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
