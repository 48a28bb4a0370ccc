// Package egress decides who answers the reviews that a sandbox's server puts to webhooks.
package egress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/chartcheck/chartcheck/internal/cluster/companion"
	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/sandbox"
)

// patience ends before the server's own, so that no failure policy turns a slow answer into a pass.
const patience = 25 * time.Second

// Router serves one plan.
type Router struct {
	mirror  *mirror.Mirror
	engines *companion.Engines
	local   localServers
	// relay is nil without --call-webhooks.
	relay  *relay
	waives atomic.Bool
}

// New answers for the mirror's sandbox from now on. Until Open, only chartcheck's own writes may be made.
func New(m *mirror.Mirror, wanted plan.Webhooks) (*Router, error) {
	r := &Router{mirror: m, local: wanted.Local}
	if wanted.Call {
		to, err := target.NewRelay(m.State.Target)
		if err != nil {
			return nil, err
		}
		r.relay = &relay{mirror: m, to: to}
	}
	m.Lease.AnswerWith(r.review)
	return r, nil
}

// Open brings the target's webhooks into force, and lets the engines answer for their own.
func (r *Router) Open(ctx context.Context, engines *companion.Engines) error {
	r.engines = engines
	return r.mirror.CopyWebhooks(ctx)
}

// Waive lets all through that a webhook would refuse, for a deploy that is known to have taken place.
// It may be older than the webhook, or than a policy.
func (r *Router) Waive(on bool) {
	r.waives.Store(on)
}

// exchange is one review, and what becomes of it.
type exchange struct {
	webhook sandbox.Webhook
	review  admissionv1.AdmissionReview
	call    evidence.WebhookCall
	// answer is the webhook's own. Without one the request is allowed, unless the call has a Failure.
	answer []byte
}

func (r *Router) review(ctx context.Context, webhook sandbox.Webhook, body []byte) (answer []byte, err error) {
	e := &exchange{webhook: webhook, call: evidence.WebhookCall{
		Name: webhook.Name, Configuration: webhook.Configuration, Mutating: webhook.Mutating, Index: webhook.Index,
		FailClosed: ptr.Deref(webhook.FailurePolicy, registrationv1.Fail) == registrationv1.Fail,
	}}
	if err := json.Unmarshal(body, &e.review); err != nil {
		return nil, r.mirror.Lease.Fail(fmt.Errorf("reading a review for webhook %s: %w", webhook.Name, err))
	}
	request := e.review.Request
	resource := ptr.Deref(request.RequestResource, request.Resource)
	key := sandbox.Key{
		Resource:  schema.GroupResource{Group: resource.Group, Resource: resource.Resource},
		Namespace: request.Namespace, Name: request.Name,
	}
	defer func() { r.mirror.Lease.Heard(key, webhook, body, answer, err) }()
	// What chartcheck or the server writes for its own ends has no counterpart in a real deploy.
	if !sandbox.IsOwnUser(request.UserInfo) || r.mirror.Reviews.Expects(key) {
		ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it gave no answer in %s", patience))
		defer cancel()
		if err := r.route(ctx, e); err != nil {
			return nil, r.mirror.Lease.Fail(err)
		}
		if e.readAnswer(); r.waives.Load() && (e.call.Denial != nil || e.call.Failure != "") {
			e.answer, e.call.Denial, e.call.Failure = nil, nil, ""
		}
		r.mirror.Reviews.Add(key, e.call)
	}
	if e.call.Failure != "" {
		return nil, errors.New(e.call.Failure)
	} else if e.answer != nil {
		return e.answer, nil
	}
	return json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: e.review.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true},
	})
}

// route returns an error only where the check cannot go on.
func (r *Router) route(ctx context.Context, e *exchange) (err error) {
	origin := r.mirror.State.Origin(configurationOf(e.webhook))
	server, isLocal := r.local.find(e.webhook)
	claim := r.engines.Claim(e.webhook, origin)
	// Whoever stands in for a webhook of --objects stands in for its Service too.
	if !claim.IsSupplied && (origin != mirror.Assumed || !isLocal && !claim.Answers) {
		if err := r.findService(ctx, e, origin); err != nil || e.call.Failure != "" {
			return err
		}
	}
	switch {
	case isLocal:
		return askLocal(ctx, e, server)
	case claim.Answers:
		e.answer, e.call.Unchecked, err = r.engines.Ask(ctx, claim, e.asDryRun(false))
		return err
	case r.relay != nil:
		return r.relay.ask(ctx, e)
	}
	e.call.Unasked = &claim.Obstacle
	return nil
}

func configurationOf(webhook sandbox.Webhook) sandbox.Key {
	return mirror.Ref{Resource: mirror.WebhookResource(webhook.Mutating), Name: webhook.Configuration}.Key()
}

// asDryRun returns the review of the same request as a dry run, or as a real one.
func (e *exchange) asDryRun(is bool) admissionv1.AdmissionReview {
	review, request := e.review, *e.review.Request
	review.Request, request.DryRun = &request, &is
	var options map[string]json.RawMessage
	if json.Unmarshal(request.Options.Raw, &options) == nil && options != nil {
		if delete(options, "dryRun"); is {
			options["dryRun"] = json.RawMessage(`["All"]`)
		}
		request.Options.Raw, _ = json.Marshal(options) // It was JSON a moment ago.
	}
	return review
}

func (e *exchange) readAnswer() {
	var answered admissionv1.AdmissionReview
	switch {
	case e.answer == nil:
	case json.Unmarshal(e.answer, &answered) != nil || answered.Response == nil:
		e.call.Failure = "its answer is no AdmissionReview with a response"
	case !answered.Response.Allowed:
		e.call.Denial = new(ptr.Deref(answered.Response.Result, metav1.Status{}))
	default:
		var operations []struct{ Path string }
		// The server refuses a patch that is no such list.
		_ = json.Unmarshal(answered.Response.Patch, &operations)
		for _, operation := range operations {
			e.call.Patched = append(e.call.Patched, operation.Path)
		}
	}
}

// failWith is for an answer of the webhook's own that is no review.
func (e *exchange) failWith(status int, body []byte) {
	// A longer text is left out whole, since part of a secret could not be recognised and hidden later.
	const longest = 300
	if e.call.Failure = fmt.Sprintf("it answers with status %d", status); len(body) > 0 && len(body) <= longest {
		e.call.Failure += ": " + string(body)
	}
}
