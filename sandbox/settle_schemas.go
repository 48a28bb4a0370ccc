package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

const (
	// noSchemaYet is in the 503 with which a mutating policy refuses a kind whose schema it lacks.
	noSchemaYet = "There can be a delay between when CustomResourceDefinitions are created and when they are available"
	// schemaTimeout allows for several of the five-second rounds in which the server looks for schemas.
	schemaTimeout = 20 * time.Second
)

// awaitSchemas repeats a write that a mutating policy is not ready for. A stock server's read
// its own OpenAPI documents on a timer, and no canary can stand in for another kind.
func awaitSchemas(next http.RoundTripper) http.RoundTripper {
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		if request.GetBody == nil {
			return next.RoundTrip(request)
		}
		response, early, err := sendCopy(next, request)
		if !early {
			return response, err
		}
		resend := func(context.Context) (bool, error) {
			response, early, err = sendCopy(next, request)
			return !early, err
		}
		err = wait.PollUntilContextTimeout(request.Context(), 50*time.Millisecond, schemaTimeout, false, resend)
		if err != nil {
			return nil, fmt.Errorf("waiting for the OpenAPI schema that a mutating admission policy needs: %w", err)
		}
		return response, nil
	})
}

func sendCopy(next http.RoundTripper, request *http.Request) (_ *http.Response, early bool, err error) {
	request = request.Clone(request.Context())
	if request.Body, err = request.GetBody(); err != nil {
		return nil, false, err
	}
	response, err := next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusServiceUnavailable {
		return response, false, err
	}
	// The dump leaves the body to be read again.
	dump, err := httputil.DumpResponse(response, true)
	if err != nil {
		return nil, false, err
	}
	return response, bytes.Contains(dump, []byte(noSchemaYet)), nil
}
