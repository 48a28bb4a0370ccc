package access

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/transport"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/render"
)

// fieldValidationMinor is the first whose server checks field names itself.
const fieldValidationMinor = 25

// Clients are what Helm is to talk to.
func (u *User) Clients(ctx context.Context, allowLookup bool) (render.Cluster, error) {
	lease := u.mirror.Lease
	as := transport.ImpersonationConfig{UserName: u.Username, Groups: u.Groups, Extra: map[string][]string{}}
	for key, values := range u.Extra {
		as.Extra[key] = values
	}
	asUser := transport.NewImpersonatingRoundTripper(as, lease)
	config := lease.ConfigFor(apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		return u.forward(request.WithContext(ctx), asUser)
	}))
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return render.Cluster{}, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	return render.Cluster{
		Config:    config,
		Lookup:    lease.ConfigFor(&lookups{ctx: ctx, user: u, enabled: allowLookup, answers: map[string]answer{}}),
		Discovery: discoveryClient{server, u.mirror}, Mapper: mapper{meta.NewDefaultRESTMapper(nil), u.mirror},

		ValidatesFields: lease.Minor() >= fieldValidationMinor, Disposable: !u.IsLimited(),
		Publisher: publisher{u.mirror},
	}, nil
}

// publisher copies the CRD of a kind that Helm is about to validate.
type publisher struct{ mirror *mirror.Mirror }

func (p publisher) Publish(ctx context.Context, kind schema.GroupVersionKind) (isLate bool, _ error) {
	entry, isServed := p.mirror.CRDs.APIs().Find(kind)
	if !isServed {
		return false, nil
	} else if _, err := p.mirror.CRDs.Serve(ctx, entry.Resource); err != nil {
		return false, p.mirror.Lease.Fail(err)
	}
	definition := mirror.Ref{Resource: crd.Resource, Name: entry.Resource.GroupResource().String()}
	return p.mirror.State.WasCopied(definition), nil
}

func (u *User) forward(request *http.Request, asUser http.RoundTripper) (*http.Response, error) {
	asked, lease := apipath.Parse(request), u.mirror.Lease
	ref := mirror.Ref{Resource: asked.Resource, Namespace: asked.Namespace, Name: asked.Name}
	switch {
	case strings.HasPrefix(request.URL.Path, "/openapi/"):
		lag, err := lease.VetOpenAPI(request.Context())
		if lag && err == nil {
			err = u.mirror.CRDs.AwaitOpenAPI(request.Context())
		}
		if err != nil {
			return nil, lease.Fail(err)
		}
		return lease.RoundTrip(request)
	case asked.Verb == "get" && ref.Resource == crd.Resource && lease.Parking.Hides(ref.Name),
		// This saves Helm's ownership check a request for each new object.
		asked.Verb == "get" && !u.IsLimited() && u.mirror.IsAbsent(ref):
		return apipath.Refuse(request, apierrors.NewNotFound(ref.Resource.GroupResource(), ref.Name))
	case asked.Resource == crd.Resource && asked.Verb == "list":
		// Only the client's validator lists CRDs, and it ignores a denial.
		return lease.RoundTrip(request)
	case !u.IsLimited():
		return asUser.RoundTrip(request)
	}
	return u.confirmDenial(request, asked, asUser)
}

// confirmDenial asks the target about a denial: its other authorizers may allow what RBAC does not.
func (u *User) confirmDenial(
	request *http.Request, asked apipath.Request, next http.RoundTripper,
) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, u.mirror.Lease.Fail(err)
		}
	}
	for {
		attempt := request.Clone(request.Context())
		if body != nil {
			attempt.Body = io.NopCloser(bytes.NewReader(body))
		}
		response, err := next.RoundTrip(attempt)
		if err != nil || response.StatusCode != http.StatusForbidden {
			return response, err
		}
		granted, err := u.reconsider(request.Context(), asked)
		if err == nil && !granted {
			return response, nil
		}
		if _ = response.Body.Close(); err != nil {
			return nil, u.mirror.Lease.Fail(err)
		}
	}
}
