package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/cluster/webhook"
	"github.com/chartcheck/chartcheck/render"
)

// configuration is a webhook configuration that is in force.
type configuration struct {
	kind, name string
	hooks      []*webhook.Hook
	step       *Step
}

func (o *Observer) wroteWebhooks(step *Step) error {
	o.webhooks = slices.DeleteFunc(o.webhooks, func(c *configuration) bool {
		return c.kind == step.Stated.GetKind() && c.name == step.Stated.GetName()
	})
	if step.Verb == render.VerbDelete {
		return nil
	}
	return o.setWebhooks(step.Stored, step)
}

func (o *Observer) setWebhooks(stored *unstructured.Unstructured, step *Step) error {
	hooks, err := webhook.Hooks(stored)
	if err != nil {
		return fmt.Errorf("reading %s %s: %w", stored.GetKind(), stored.GetName(), err)
	}
	o.webhooks = append(o.webhooks, &configuration{stored.GetKind(), stored.GetName(), hooks, step})
	return nil
}

// requestOf returns false if Helm sent no write: it sends no empty patch, and deletes what exists.
func (o *Observer) requestOf(step *Step) (webhook.Request, bool) {
	request := webhook.Request{Operation: admission.Create, Resource: step.Resource, Object: step.Stored, User: o.mirror.User()}
	if request.Object == nil {
		request.Object = step.Sent
	}
	switch {
	case step.Verb == render.VerbDelete:
		request.Operation, request.Object, request.OldObject = admission.Delete, nil, step.Before
		return request, step.Before != nil && !step.Kept
	case step.Before != nil && !step.Kept:
		request.Operation, request.OldObject = admission.Update, step.Before
		unchanged := step.Stored != nil && step.Stored.GetResourceVersion() == step.Before.GetResourceVersion()
		return request, !unchanged || o.alwaysWrites()
	}
	return request, true
}

// alwaysWrites is true where Helm may send an unchanged object too: by replacing or applying it.
func (o *Observer) alwaysWrites() bool {
	return o.evidence.Options.Force || o.evidence.Helm == 4 && o.evidence.Options.ServerSide != "false"
}

func (o *Observer) matchWebhooks(ctx context.Context, step *Step) (err error) {
	if request, sent := o.requestOf(step); sent && len(o.webhooks) > 0 {
		step.Menders, err = o.match(ctx, step, request, true)
	}
	return err
}

func (o *Observer) matchPodWebhooks(ctx context.Context, next *rollout) (menders []string, err error) {
	if len(o.webhooks) == 0 {
		return nil, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(next.New.Pod)
	if err != nil {
		return nil, fmt.Errorf("encoding a workload's Pod: %w", err)
	}
	pod := &unstructured.Unstructured{Object: content}
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	return o.match(ctx, next.step, webhook.Request{
		Operation: admission.Create, Resource: corev1.SchemeGroupVersion.WithResource("pods"), Object: pod,
		User: authenticationv1.UserInfo{Username: next.New.Controller},
	}, false)
}

// match records the webhooks that would see a request, and returns the names of those that mutate.
func (o *Observer) match(ctx context.Context, step *Step, request webhook.Request, byHelm bool) (menders []string, err error) {
	if name := step.Stated.GetNamespace(); name != "" {
		request.NamespaceLabels = map[string]string{corev1.LabelMetadataName: name}
		if namespace := o.mirror.Current(mirror.Ref{Resource: mirror.Namespaces, Name: name}); namespace != nil {
			request.NamespaceLabels = labels.Merge(namespace.GetLabels(), request.NamespaceLabels)
		}
	}
	for _, source := range o.webhooks {
		for _, hook := range source.hooks {
			matches, certain := hook.Matches(ctx, request)
			if !matches {
				continue
			}
			if hook.Mutating {
				menders = append(menders, hook.Name)
			}
			call := o.callOf(hook, source.step)
			if !slices.Contains(call.Steps, step) {
				call.Steps = append(call.Steps, step)
			}
			if byHelm && certain && hook.FailClosed && source.step != nil && call.Doomed == nil && !o.helmIgnoresFailure(step) {
				if call.Doom, err = o.doom(ctx, hook); err != nil {
					return nil, err
				} else if call.Doom != 0 {
					call.Doomed, call.Hook, call.Configuration = step, hook, source.step
				}
			}
		}
	}
	return menders, nil
}

func (o *Observer) helmIgnoresFailure(step *Step) bool {
	return step.Phase == render.PhaseStored && o.evidence.Helm == 3
}

func (o *Observer) callOf(hook *webhook.Hook, writer *Step) *Call {
	for _, call := range o.evidence.Calls {
		if call.Hook.Name == hook.Name && call.Hook.Configuration == hook.Configuration && call.Hook.Mutating == hook.Mutating {
			return call
		}
	}
	call := &Call{Hook: hook, Configuration: writer}
	o.evidence.Calls = append(o.evidence.Calls, call)
	return call
}

// doom says why the chart's own webhook cannot answer now, or returns 0 if it may.
func (o *Observer) doom(ctx context.Context, hook *webhook.Hook) (Doom, error) {
	if hook.Service == nil {
		return 0, nil
	}
	ref := mirror.Ref{Resource: mirror.Services, Namespace: hook.Service.Namespace, Name: hook.Service.Name}
	service, err := o.mirror.Get(ctx, ref)
	if errors.Is(err, target.ErrUnreadable) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	if service == nil {
		for raw := range o.steps {
			if raw.Err != nil && refOf(raw.Object) == ref {
				return 0, nil // the Service's own fault is the one to report
			}
		}
		return NoService, nil
	}
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	backed := false
	for _, next := range o.rollouts {
		pod := next.New.Pod
		if len(selector) == 0 || pod.Namespace != ref.Namespace || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		if next.Old != nil || next.waitsBefore < o.waits {
			return 0, nil
		}
		backed = true
	}
	if !backed {
		return 0, nil
	}
	return PodsNotUp, nil
}
