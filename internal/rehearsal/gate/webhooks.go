package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/cluster/webhook"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/render"
)

// webhooks works out which admission webhooks would see a request.
type webhooks struct {
	mirror  *mirror.Mirror
	inForce []*configuration
}

type configuration struct {
	kind, name string
	hooks      []*webhook.Hook
	// writer is set if the deploy that is being judged wrote it.
	writer *render.Object
}

func (w *webhooks) add(stored *unstructured.Unstructured, writer *render.Object) error {
	hooks, err := webhook.Hooks(stored)
	w.inForce = append(w.inForce, &configuration{stored.GetKind(), stored.GetName(), hooks, writer})
	return err
}

func (w *webhooks) wrote(entry *evidence.Entry) error {
	if !webhook.IsConfiguration(entry.Resource.GroupResource()) {
		return nil
	}
	w.inForce = slices.DeleteFunc(w.inForce, func(c *configuration) bool {
		return c.kind == entry.Stated.GetKind() && c.name == entry.Stated.GetName()
	})
	if entry.Stored == nil {
		return nil
	}
	return w.add(entry.Stored, entry.Object)
}

// ofDeployer has no calls where Helm sent no write: it deletes only what exists, and sends no empty patch.
func (w *webhooks) ofDeployer(ctx context.Context, entry *evidence.Entry, g *Gate) ([]evidence.WebhookCall, error) {
	request := webhook.Request{
		Operation: admission.Create, Resource: entry.Resource, Object: cmp.Or(entry.Stored, entry.Sent),
	}
	if g.User != nil {
		request.User = g.User.UserInfo
	}
	changes := entry.Before != nil && entry.Outcome != evidence.Kept && entry.Outcome != evidence.Tolerated
	if entry.Verb == render.VerbDelete {
		if !changes {
			return nil, nil
		}
		request.Operation, request.OldObject = admission.Delete, entry.Before
	} else if changes {
		// By replacing or applying, Helm sends an unchanged object too.
		release := g.waiting.release
		alwaysWrites := release.Options.Force || release.Helm == 4 && release.Options.ServerSide != "false"
		if !alwaysWrites && entry.Stored != nil &&
			entry.Stored.GetResourceVersion() == entry.Before.GetResourceVersion() {
			return nil, nil
		}
		request.Operation, request.OldObject = admission.Update, entry.Before
	}
	return w.match(ctx, entry.Stated.GetNamespace(), request, true)
}

func (w *webhooks) ofController(ctx context.Context, write mirror.Write) ([]evidence.WebhookCall, error) {
	return w.match(ctx, write.Object.GetNamespace(), webhook.Request{
		Operation: admission.Create, Resource: write.Resource, Object: write.Object,
		User: authenticationv1.UserInfo{Username: write.As.UserName, Groups: write.As.Groups},
	}, false)
}

// match looks at the backends only for a request that is not tried again, as a controller's is.
func (w *webhooks) match(
	ctx context.Context, namespace string, request webhook.Request, isFinal bool,
) (calls []evidence.WebhookCall, err error) {
	if known := w.mirror.State.Known(mirror.Ref{Resource: mirror.Namespaces, Name: namespace}); known != nil {
		request.NamespaceLabels = known.GetLabels()
	}
	for _, source := range w.inForce {
		for _, hook := range source.hooks {
			matches, certain := hook.Matches(ctx, request)
			if !matches {
				continue
			}
			call := evidence.WebhookCall{
				Name: hook.Name, Configuration: hook.Configuration, Mutating: hook.Mutating,
				Writer: source.writer, Index: hook.Index,
			}
			if isFinal && certain && hook.FailClosed && hook.Service != nil && source.writer != nil {
				if call.Backend, err = w.backend(ctx, *hook.Service); err != nil {
					return nil, err
				}
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}

// backend is nil for a Service that cannot be read.
func (w *webhooks) backend(ctx context.Context, name types.NamespacedName) (*evidence.Backend, error) {
	service, err := w.mirror.State.Get(ctx,
		mirror.Ref{Resource: mirror.Services, Namespace: name.Namespace, Name: name.Name})
	if errors.Is(err, target.ErrUnreadable) {
		return nil, nil
	}
	backend := &evidence.Backend{NamespacedName: name, Exists: service != nil}
	if service != nil {
		backend.Selector, _, _ = unstructured.NestedStringMap(service.Object, "spec", "selector")
	}
	return backend, err
}
