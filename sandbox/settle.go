package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
)

const (
	settleTimeout = time.Minute
	// rewriteAfter is when a canary that does not show is stored again, as the server may have kept its last token.
	rewriteAfter = time.Second
)

// A canary shows when the server's admission caches have caught up with a resource.
//
// Those caches follow etcd through watches, and each watch is ordered. So an object of the same
// resource is written last, with a new token in it, and a request that stores nothing is repeated
// until the answer shows that token.
type canary struct {
	// watches are the resources whose changes make the canary due.
	watches []schema.GroupResource
	// affects says whether those changes can alter the answer to a write of the resource.
	affects func(schema.GroupResource) bool
	// manifests and the probe's body have tokenMark where the token goes.
	manifests []string
	probe     probe
	// paramKind, if set, is stored as the watched resource, whose name cannot be guessed.
	paramKind schema.GroupVersionKind
	// seen says whether the probe's answer, with its warnings, shows the token.
	seen func(answer, token string) bool
	// resident canaries are stored from the start, because the server reads past its cache when
	// it misses one of their kind, and would seem to have caught up.
	resident bool
	// needs are resources that a server may lack, and then has nothing to wait for.
	needs []schema.GroupVersionResource

	due     atomic.Bool
	written []Object
}

const tokenMark = "$TOKEN"

func (c *canary) objects(token string) []Object {
	objects := make([]Object, len(c.manifests))
	for i, manifest := range c.manifests {
		objects[i] = literal("%s", strings.ReplaceAll(manifest, tokenMark, token))
		if objects[i].GroupVersionKind() == c.paramKind {
			objects[i].Resource = c.watches[0]
		}
	}
	return objects
}

type probe struct {
	method, path, body string
}

var contentTypes = map[string]string{
	http.MethodPost: "application/yaml", http.MethodPatch: string(types.MergePatchType),
	http.MethodDelete: "application/json",
}

type canaries struct {
	sandbox  *Sandbox
	client   rest.Interface
	metadata metadata.Interface
	// verified holds the resources that verifyKeys has tried.
	verified sync.Map

	// settling lets one caller at a time use the canaries; mutex guards their list.
	settling  sync.Mutex
	mutex     sync.Mutex
	admission []*canary
	rights    []*canary
	webhooks  []*canary
	params    map[schema.GroupResource]bool
	serial    int
}

func newCanaries(s *Sandbox) (*canaries, error) {
	config := rest.CopyConfig(s.server.config)
	config.Wrap(awaitSchemas)
	raw, err := discovery.NewDiscoveryClientForConfig(config)
	names, namesErr := metadata.NewForConfig(s.server.config)
	if err := cmp.Or(err, namesErr); err != nil {
		return nil, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	return &canaries{
		sandbox: s, client: raw.RESTClient(), metadata: names, params: map[schema.GroupResource]bool{},
		admission: admissionCanaries(s.minor), rights: rightsCanaries(),
	}, nil
}

// nextToken is odd, so that a quantity made of it is never shortened to "101k".
func (c *canaries) nextToken() string {
	c.serial++
	return strconv.Itoa(100001 + 2*c.serial)
}

func (c *canaries) residents() []Object {
	var objects []Object
	for _, canary := range c.admission {
		if canary.resident {
			objects = append(objects, canary.objects(c.nextToken())...)
		}
	}
	return objects
}

// changed takes an etcd key, or a resource's prefix.
func (c *canaries) changed(key string) {
	isChanged := func(resource schema.GroupResource) bool { return strings.HasPrefix(key, resourcePrefix(resource)) }
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, canary := range slices.Concat(c.admission, c.rights, c.webhooks) {
		if slices.ContainsFunc(canary.watches, isChanged) {
			canary.due.Store(true)
		}
	}
}

func (c *canaries) noticeWrites(next http.RoundTripper) http.RoundTripper {
	next = awaitSchemas(next)
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
			c.changed(resourcePrefix(apipath.Parse(request).Resource.GroupResource()))
		}
		return response, err
	})
}

// Settle waits until all that was seeded, removed or written through Config is in force for a
// write of the resource: policies, quotas, namespace labels, classes, CRDs and webhooks.
func (s *Sandbox) Settle(ctx context.Context, resource schema.GroupResource) error {
	// These come first, as the other probes are writes too.
	if err := s.webhooks.settle(ctx); err != nil {
		return err
	}
	c := s.canaries
	c.mutex.Lock()
	chosen := slices.DeleteFunc(slices.Clone(c.admission), func(each *canary) bool { return !each.affects(resource) })
	c.mutex.Unlock()
	return c.settle(ctx, chosen)
}

// SettleRights waits until all changes to roles and bindings are in force.
func (s *Sandbox) SettleRights(ctx context.Context) error {
	if err := s.webhooks.settle(ctx); err != nil {
		return err
	}
	return s.canaries.settle(ctx, s.canaries.rights)
}

// FollowParams makes Settle also wait for a namespaced kind that policies take parameters from.
// Call it, and Settle, before such a policy is removed: once no policy uses a built-in kind,
// kube-apiserver stops following that kind for good.
func (s *Sandbox) FollowParams(resource schema.GroupResource, kind schema.GroupVersionKind) {
	c := s.canaries
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.params[resource] {
		c.params[resource] = true
		c.admission = append(c.admission, paramCanary(resource, kind, len(c.params)))
	}
}

func (c *canaries) settle(ctx context.Context, chosen []*canary) error {
	c.settling.Lock()
	defer c.settling.Unlock()
	for _, canary := range chosen {
		if !canary.due.Load() || !c.serves(ctx, canary) {
			continue
		}
		canary.due.Store(false)
		if err := c.await(ctx, canary); err != nil {
			canary.due.Store(true)
			err = fmt.Errorf("waiting for the sandbox to take in its %s: %w",
				canary.watches[0].Resource, cmp.Or(c.sandbox.Err(), err))
			if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
				// A cache that has stopped following etcd would make each later write wait as long.
				c.sandbox.die(err)
			}
			return err
		}
	}
	return c.sandbox.Err()
}

// serves leaves any other failure for the probe to meet.
func (c *canaries) serves(ctx context.Context, canary *canary) bool {
	return !slices.ContainsFunc(canary.needs, func(resource schema.GroupVersionResource) bool {
		_, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		return apierrors.IsNotFound(err)
	})
}

func (c *canaries) await(ctx context.Context, canary *canary) error {
	ctx, cancel := c.sandbox.whileAlive(ctx)
	defer cancel()
	token := c.nextToken()
	objects := canary.objects(token)
	var outdated []clientv3.Op
	for i, object := range canary.written {
		if object.key() != objects[i].key() {
			outdated = append(outdated, clientv3.OpDelete(object.key().path()))
		}
	}
	canary.written = objects
	if err := errors.Join(c.sandbox.store.apply(ctx, outdated), c.sandbox.store.put(ctx, canary.written)); err != nil {
		return err
	}
	stored := time.Now()
	isSeen := func(ctx context.Context) (bool, error) {
		if time.Since(stored) > rewriteAfter {
			if err := c.sandbox.store.put(ctx, canary.written); err != nil {
				return false, err
			}
			stored = time.Now()
		}
		answer, err := c.ask(ctx, canary.probe, token)
		return err == nil && canary.seen(answer, token), err
	}
	return wait.PollUntilContextTimeout(ctx, 500*time.Microsecond, settleTimeout, true, isSeen)
}

func (c *canaries) ask(ctx context.Context, p probe, token string) (string, error) {
	request := c.client.Verb(p.method).AbsPath(p.path).MaxRetries(0)
	if p.method != http.MethodGet {
		request.SetHeader("Content-Type", contentTypes[p.method]).Param("dryRun", "All").
			Body([]byte(strings.ReplaceAll(p.body, tokenMark, token)))
	}
	result := request.Do(ctx)
	body, _ := result.Raw()
	answer := string(body)
	if err := result.Error(); err != nil {
		if status := apierrors.APIStatus(nil); !errors.As(err, &status) {
			return "", err
		}
		// The message has only the first of several policies' refusals.
		answer = err.Error() + "\n" + answer
	}
	for _, warning := range result.Warnings() {
		answer += "\n" + warning.Text
	}
	return answer, nil
}
