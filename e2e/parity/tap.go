package parity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/sandbox"
)

// Outcome is what a deploy did to a cluster.
type Outcome struct {
	// Err is why the helm command would fail.
	Err     error
	changes []change
}

// change is one write that the server accepted. An object that does not exist is nil.
type change struct {
	key           sandbox.Key
	before, after *unstructured.Unstructured
}

// tap sits on the wire below Helm's client. It plays the controllers after each write and before
// Helm has the answer, so that no outcome depends on who is faster.
type tap struct {
	ctx     context.Context
	cluster *Cluster
	command Command

	mutex   sync.Mutex
	changes []change
	waiting stuck
	// err is a failure of the test's own, which must not pass for Helm's.
	err error
}

var requests = request.RequestInfoFactory{
	APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
}

func (c *Cluster) observe(ctx context.Context, command Command, deploy func(*rest.Config) error) (*Outcome, error) {
	t := &tap{ctx: ctx, cluster: c, command: command}
	config := c.Config()
	config.ContentType, config.Impersonate.UserName = runtime.ContentTypeJSON, command.User
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tapped{t, next} })
	failure := deploy(config)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return &Outcome{Err: failure, changes: t.changes}, t.err
}

type tapped struct {
	*tap
	next http.RoundTripper
}

func (t tapped) RoundTrip(r *http.Request) (*http.Response, error) {
	info, err := requests.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	key := sandbox.Key{
		Resource:  schema.GroupResource{Group: info.APIGroup, Resource: info.Resource},
		Namespace: info.Namespace, Name: info.Name,
	}
	if key.Resource == namespaces.GroupResource() {
		key.Namespace = ""
	}
	if r.Method == http.MethodGet {
		if cause := t.awaitedInVain(key); cause != nil {
			return refuse(r, key, cause)
		}
		return t.next.RoundTrip(r)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	response, err := t.write(r, info.APIVersion, key)
	t.err = errors.Join(t.err, err)
	return response, err
}

func (t tapped) write(r *http.Request, version string, key sandbox.Key) (*http.Response, error) {
	if err := errors.Join(t.cluster.Settle(t.ctx, key.Resource), t.cluster.SettleRights(t.ctx)); err != nil {
		return nil, err
	}
	var before *unstructured.Unstructured
	if key.Name != "" {
		// What cannot be read cannot be written, and Helm is about to learn that.
		before, _ = t.cluster.get(t.ctx, version, key)
	}
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	if key.Name == "" {
		if key.Name, err = createdName(response); err != nil {
			return nil, err
		}
	}
	made := change{key: key, before: before}
	if r.Method != http.MethodDelete {
		made.after, err = t.cluster.get(t.ctx, version, key)
	} else if key.Resource != definitions {
		// No controller is there to lift a finalizer. The server sees to those of CRDs.
		err = t.cluster.Remove(t.ctx, key)
	}
	t.changes = append(t.changes, made)
	if err = errors.Join(err, t.cluster.Admit(t.ctx, key.Resource)); err == nil && key.Resource.Resource != "secrets" {
		t.waiting, err = t.cluster.reconcile(t.ctx)
	}
	return response, err
}

func createdName(response *http.Response) (string, error) {
	body, err := io.ReadAll(response.Body)
	var created metav1.PartialObjectMetadata
	err = errors.Join(err, response.Body.Close(), json.Unmarshal(body, &created))
	response.Body = io.NopCloser(bytes.NewReader(body))
	return created.Name, err
}

// awaitedInVain returns why a read is the start of a wait that could only time out. Helm reads
// what it has written only to wait for it, and writes nothing meanwhile.
func (t *tap) awaitedInVain(read sandbox.Key) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var causes []error
	inVain := false
	for key, cause := range t.waiting {
		if t.command.wait && slices.ContainsFunc(t.changes, func(c change) bool { return c.key == key }) {
			causes = append(causes, fmt.Errorf("the wait for %q would time out: %w", key.Name, cause))
			isListed := read == sandbox.Key{Resource: key.Resource, Namespace: key.Namespace}
			inVain = inVain || isListed || read == key
		}
	}
	if !inVain {
		return nil
	}
	return errors.Join(causes...)
}

// refuse ends a wait at once, with the one status after which neither major tries again.
func refuse(r *http.Request, key sandbox.Key, cause error) (*http.Response, error) {
	status := apierrors.NewForbidden(key.Resource, key.Name, cause).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	return &http.Response{
		StatusCode: http.StatusForbidden, Request: r, Body: io.NopCloser(bytes.NewReader(body)),
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
	}, err
}
