package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/transport"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/render"
)

// ErrNeedsOpenAPI says that the run must be made again, in a sandbox that publishes OpenAPI.
var ErrNeedsOpenAPI = errors.New("the chart needs the sandbox's OpenAPI documents")

// fieldValidationMinor is the first whose server checks field names itself.
const fieldValidationMinor = 25

// Cluster is what Helm is to talk to, as the deployer.
func (m *Mirror) Cluster(ctx context.Context, allowLookup bool) (render.Cluster, error) {
	user := m.deployer.user
	asDeployer := transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{
		UserName: user.Username, Groups: user.Groups, Extra: extraOf(user),
	}, m.watched(m.transport))
	config := m.config(apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		return m.forward(request.WithContext(ctx), asDeployer)
	}))
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return render.Cluster{}, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	return render.Cluster{
		Config: config, Lookup: m.Lookup(ctx, allowLookup), Discovery: m.Catalog.Discovery(server), Mapper: m.Catalog.Mapper(),
		ValidatesFields: m.Sandbox.Minor() >= fieldValidationMinor, Disposable: !m.deployer.isLimited(),
	}, m.Sandbox.SettleRights(ctx)
}

// watched keeps each failure to reach the sandbox, so that none passes for the chart's fault.
func (m *Mirror) watched(next http.RoundTripper) http.RoundTripper {
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, m.fail(fmt.Errorf("the sandbox did not answer: %w", &url.Error{Op: request.Method, URL: request.URL.Path, Err: err}))
		}
		return response, nil
	})
}

func (m *Mirror) forward(request *http.Request, asDeployer http.RoundTripper) (*http.Response, error) {
	asked := apipath.Parse(request)
	switch {
	case strings.HasPrefix(request.URL.Path, "/openapi/"):
		if err := m.awaitOpenAPI(request.Context()); err != nil {
			return nil, m.fail(err)
		}
		return m.watched(m.transport).RoundTrip(request)
	case asked.Verb == "get" && m.isSurelyAbsent(Ref{asked.Resource, asked.Namespace, asked.Name}):
		return apipath.Refuse(request, apierrors.NewNotFound(asked.Resource.GroupResource(), asked.Name))
	case asked.Resource == CRDs && asked.Verb == "list":
		// Only the client's validator lists CRDs, and it ignores a denial.
		return m.watched(m.transport).RoundTrip(request)
	case !m.deployer.isLimited():
		return asDeployer.RoundTrip(request)
	}
	return m.confirmDenial(request, asked, asDeployer)
}

// isSurelyAbsent hides parked CRDs, and saves Helm's ownership check a request for each new object.
func (m *Mirror) isSurelyAbsent(ref Ref) bool {
	_, absent := m.absent.Load(ref.key())
	return absent && !m.deployer.isLimited() || ref.Resource == CRDs && m.parked.hides(ref.Name)
}

// confirmDenial asks the target about a denial: its other authorizers may allow what RBAC does not.
func (m *Mirror) confirmDenial(request *http.Request, asked apipath.Request, asDeployer http.RoundTripper) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, m.fail(err)
		}
	}
	for {
		attempt := request.Clone(request.Context())
		if body != nil {
			attempt.Body = io.NopCloser(bytes.NewReader(body))
		}
		response, err := asDeployer.RoundTrip(attempt)
		if err != nil || response.StatusCode != http.StatusForbidden {
			return response, err
		}
		granted, err := m.deployer.reconsider(request.Context(), asked)
		if err == nil && !granted {
			return response, nil
		}
		if _ = response.Body.Close(); err != nil {
			return nil, m.fail(err)
		}
	}
}

// awaitOpenAPI waits until the sandbox has published the CRDs that it holds.
func (m *Mirror) awaitOpenAPI(ctx context.Context) error {
	if !m.publishesOpenAPI {
		return ErrNeedsOpenAPI
	}
	// A reset does not unpublish at once.
	m.spent = true
	client, err := discovery.NewDiscoveryClientForConfig(m.config(m.transport))
	if err != nil {
		return fmt.Errorf("making a client for the sandbox: %w", err)
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		document, err := client.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(ctx)
		for _, definition := range m.crds {
			resource := definition.Resource()
			path := fmt.Sprintf(`"/apis/%s/%s"`, resource.GroupVersion(), resource.Resource)
			if resource.Version != "" && definition.Conflict == "" && !bytes.Contains(document, []byte(path)) {
				return false, nil
			}
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the sandbox's OpenAPI document: %w", err)
	}
	return nil
}
