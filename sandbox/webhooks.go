package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

// Webhook is an admission webhook as its configuration states it.
type Webhook struct {
	// ValidatingWebhook has the fields that the two kinds share.
	admissionv1.ValidatingWebhook
	Configuration string
	Mutating      bool
	// Index is its place in the configuration.
	Index int
}

// Reviewer answers an AdmissionReview in a webhook's place, within 30 seconds. To the server an
// error is a failed call. It is called from several goroutines.
type Reviewer func(ctx context.Context, webhook Webhook, review []byte) ([]byte, error)

// IsOwnUser is true of the server itself, and of a client made from Config that acts as no other user.
func IsOwnUser(user authenticationv1.UserInfo) bool {
	return user.UID == adminUID || user.Username == "system:apiserver"
}

// webhooks has the server put its reviews to a Reviewer.
//
// The server trusts only a webhook's own caBundle, and a review does not name its webhook. So etcd
// holds each configuration rewired, and as it was stated only while a client asks for it.
type webhooks struct {
	sandbox *Sandbox
	review  Reviewer
	// byPath has the webhooks that are in force.
	byPath atomic.Pointer[map[string]Webhook]
	// turn is held alone to change or expose a configuration, and shared by the writes that may meet one.
	turn sync.RWMutex
}

func webhookResources() []schema.GroupResource {
	return resources(admissionv1.GroupName, "mutatingwebhookconfigurations", "validatingwebhookconfigurations")
}

func (w *webhooks) ServeHTTP(answer http.ResponseWriter, request *http.Request) {
	webhook, isKnown := (*w.byPath.Load())[request.URL.Path]
	if !isKnown {
		http.NotFound(answer, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	if err == nil {
		body, err = w.review(request.Context(), webhook, body)
	}
	if err != nil {
		http.Error(answer, err.Error(), http.StatusBadGateway)
		return
	}
	answer.Header().Set("Content-Type", "application/json")
	_, _ = answer.Write(body)
}

// guard shows a client each configuration as it was stated, and lets no other write meet it so.
func (w *webhooks) guard(next http.RoundTripper) http.RoundTripper {
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		ctx, asked := request.Context(), apipath.Parse(request)
		if resource := asked.Resource.GroupResource(); slices.Contains(webhookResources(), resource) {
			w.turn.Lock()
			defer w.turn.Unlock()
			if err := w.expose(ctx, resource, asked.Name); err != nil {
				return nil, err
			}
		} else if request.Method != http.MethodGet {
			for w.turn.RLock(); w.isDue(); w.turn.RLock() {
				w.turn.RUnlock()
				if err := w.settle(ctx); err != nil {
					return nil, err
				}
			}
			defer w.turn.RUnlock()
		}
		return next.RoundTrip(request)
	})
}

func (w *webhooks) isDue() bool {
	return slices.ContainsFunc(w.sandbox.canaries.webhooks, func(c *canary) bool { return c.due.Load() })
}

// settle brings the stored configurations into force.
func (w *webhooks) settle(ctx context.Context) error {
	if w == nil || !w.isDue() {
		return nil
	}
	w.turn.Lock()
	defer w.turn.Unlock()
	// A request that meets a configuration just as it changes makes the server keep the old one until the
	// next change. Probes are such requests, so each configuration is stored a second time, unchanged.
	due := slices.DeleteFunc(slices.Clone(w.sandbox.canaries.webhooks), func(c *canary) bool { return !c.due.Load() })
	for range 2 {
		for _, canary := range due {
			canary.due.Store(true)
		}
		if err := w.rewireAll(ctx); err != nil {
			return err
		}
		if err := w.sandbox.canaries.settle(ctx, due); err != nil {
			return err
		}
	}
	return nil
}

func (w *webhooks) rewireAll(ctx context.Context) error {
	byPath := map[string]Webhook{}
	var rewired []clientv3.Op
	for _, resource := range webhookResources() {
		stored, err := w.read(ctx, resource)
		if err != nil {
			return err
		}
		for _, each := range stored {
			for _, webhook := range each.webhooks {
				byPath[webhook.path()] = webhook
			}
			value, err := each.rewired(w.sandbox.server.config.CAData)
			if err != nil {
				return err
			}
			rewired = append(rewired, clientv3.OpPut(each.key, string(value)))
		}
	}
	w.byPath.Store(&byPath)
	return w.sandbox.store.apply(ctx, rewired)
}

// expose puts back what was stated under the name, or with none under every name.
func (w *webhooks) expose(ctx context.Context, resource schema.GroupResource, name string) error {
	stored, err := w.read(ctx, resource)
	var stated []clientv3.Op
	for _, each := range stored {
		if each.isRewired && (name == "" || name == each.name) {
			stated = append(stated, clientv3.OpPut(each.key, string(each.stated)))
			w.sandbox.canaries.changed(each.key)
		}
	}
	if err != nil {
		return err
	}
	return w.sandbox.store.apply(ctx, stated)
}

func (w *webhooks) read(ctx context.Context, resource schema.GroupResource) (all []configuration, _ error) {
	stored, err := w.sandbox.store.get(ctx, resourcePrefix(resource), clientv3.WithPrefix())
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's etcd: %w", err)
	}
	for _, entry := range stored.Kvs {
		if key := string(entry.Key); !IsInternal("", key) {
			each, err := decodeConfiguration(key, entry.Value)
			if err != nil {
				return nil, fmt.Errorf("reading %s in the sandbox's etcd: %w", key, err)
			}
			all = append(all, each)
		}
	}
	return all, nil
}
