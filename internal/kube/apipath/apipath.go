// Package apipath reads and answers Kubernetes API requests inside an HTTP transport.
package apipath

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// RoundTripper makes a transport of a function.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	return f(r)
}

// Request is what a request asks of the API. Resource is zero for a path such as /version.
type Request struct {
	Verb            string
	Resource        schema.GroupVersionResource
	Subresource     string
	Namespace, Name string
}

// Parse reads a request as kube-apiserver does.
func Parse(r *http.Request) Request {
	factory := request.RequestInfoFactory{
		APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
	}
	info, err := factory.NewRequestInfo(r)
	if err != nil || !info.IsResourceRequest {
		return Request{}
	}
	parsed := Request{
		Verb:        info.Verb,
		Resource:    schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}.WithResource(info.Resource),
		Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
	}
	// The server counts a Namespace as being inside itself.
	if info.APIGroup == "" && info.Resource == "namespaces" {
		parsed.Namespace = ""
	}
	return parsed
}

// Answer is a response with the value as JSON.
func Answer[T any](r *http.Request, code int, value T) (*http.Response, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request: r, StatusCode: code, Status: http.StatusText(code),
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// Refuse is the response with which a server would give the error.
func Refuse(r *http.Request, err apierrors.APIStatus) (*http.Response, error) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return Answer(r, int(status.Code), status)
}
