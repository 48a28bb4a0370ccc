package pool

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/policy"
	"github.com/chartcheck/chartcheck/sandbox"
)

// ErrUnfit says that a plan must be played again, and that the next lease will be fit for it.
var ErrUnfit = errors.New("the plan needs another sandbox")

const mutatingPolicies = "mutatingadmissionpolicies"

// mostPlans bounds one sandbox's use, as the server's own caches and metrics grow a little with each.
const mostPlans = 200

// Resettable lists the built-in resources of which the server keeps nothing once a reset has taken
// their objects out of etcd. A test holds that for each. Custom resources are like them.
func Resettable() []string {
	return strings.Fields(`configmaps endpoints limitranges namespaces persistentvolumeclaims persistentvolumes pods
		resourcequotas secrets serviceaccounts services
		daemonsets.apps deployments.apps replicasets.apps statefulsets.apps cronjobs.batch jobs.batch
		horizontalpodautoscalers.autoscaling poddisruptionbudgets.policy leases.coordination.k8s.io
		ingressclasses.networking.k8s.io ingresses.networking.k8s.io networkpolicies.networking.k8s.io
		clusterrolebindings.rbac.authorization.k8s.io clusterroles.rbac.authorization.k8s.io
		rolebindings.rbac.authorization.k8s.io roles.rbac.authorization.k8s.io
		priorityclasses.scheduling.k8s.io runtimeclasses.node.k8s.io
		csidrivers.storage.k8s.io storageclasses.storage.k8s.io customresourcedefinitions.apiextensions.k8s.io
		apiservices.apiregistration.k8s.io mutatingwebhookconfigurations.admissionregistration.k8s.io
		validatingwebhookconfigurations.admissionregistration.k8s.io
		mutatingadmissionpolicies.admissionregistration.k8s.io
		mutatingadmissionpolicybindings.admissionregistration.k8s.io
		validatingadmissionpolicies.admissionregistration.k8s.io
		validatingadmissionpolicybindings.admissionregistration.k8s.io`)
}

// reuse readies the running sandbox for another plan, if it can stand in for this target.
func (p *Pool) reuse(ctx context.Context, options sandbox.Options, need Need) (bool, error) {
	s := p.site
	if s == nil || s.Err() != nil || s.isPublic != need.Public || !reflect.DeepEqual(s.options, options) {
		return false, nil
	}
	if s.changed.Load() && (s.spent.Load() || s.resets+1 >= mostPlans) {
		return false, nil
	}
	if seeds, err := need.Seed(ctx); err != nil || !reflect.DeepEqual(seeds, s.seeds) {
		return false, err
	}
	if !s.changed.Swap(false) {
		return true, nil
	}
	s.resets++
	s.memory.CloseAll()
	// A reset is short, and one that is cut off would cost the sandbox.
	ctx = context.WithoutCancel(ctx)
	// To settle now saves waiting later, as the chart is still loading.
	if s.Reset(ctx, s.parking.reopen(need.IsVariant)...) != nil || s.SettleRights(ctx) != nil {
		return false, p.Close()
	}
	return true, nil
}

// Vet must be told of each change before it is made. One that a reset is not known to undo gets
// a sandbox of its own: it is not made where an earlier plan has been, and no later plan meets it.
func (l *Lease) Vet(ctx context.Context, object sandbox.Object, deletes bool) error {
	l.site.changed.Store(true)
	l.noticePolicy(object)
	isCRD := object.Resource == crd.Resource.GroupResource()
	isUnlisted := catalog.IsBuiltIn(object.Resource.Group) && !l.resettable.Has(object.Resource.String())
	// A stock server's mutating policies go by OpenAPI documents that lag behind a reset.
	readsOpenAPI := l.site.options.Binary != "" && object.Resource.Resource == mutatingPolicies
	// The server's own clean-up after a CRD may outlast the plan.
	if isUnlisted || readsOpenAPI || isCRD && deletes || l.takesLastingParams(object) || l.contestsGroup(object) {
		return l.spend()
	} else if isCRD {
		return l.Parking.makeWay(ctx, object.Unstructured)
	}
	return nil
}

func (l *Lease) spend() error {
	l.site.changed.Store(true)
	if l.site.spent.Store(true); l.site.resets > 0 {
		return ErrUnfit
	}
	return nil
}

// contestsGroup is true of a CRD or an APIService whose group the other has served, or Kubernetes
// does. The server hands a group over in its own time.
func (l *Lease) contestsGroup(object sandbox.Object) bool {
	isAPIService := object.Resource.String() == "apiservices.apiregistration.k8s.io"
	if !isAPIService && object.Resource != crd.Resource.GroupResource() {
		return false
	}
	_, group, _ := strings.Cut(object.GetName(), ".")
	first, _ := l.site.groups.LoadOrStore(group, object.Resource)
	return first != object.Resource || isAPIService && catalog.IsBuiltIn(group)
}

// takesLastingParams is true of a policy whose parameters no canary follows. The server caches
// how their kind maps, and stops their informer for good with the policy. A canary is a validating
// policy, and so keeps none alive for a mutating one.
func (l *Lease) takesLastingParams(object sandbox.Object) bool {
	if !policy.Is(object.Resource) {
		return false
	}
	kind, takesParams := policy.ParamKind(object.Unstructured)
	entry, _ := l.site.own.Find(kind)
	return takesParams && (!entry.Namespaced || object.Resource.Resource == mutatingPolicies)
}

// vetSeeds looks at what the sandbox was started with, which no reset takes away.
func (l *Lease) vetSeeds() {
	l.resettable = sets.New(Resettable()...)
	l.groupsJudged, l.groupsJudgedByOthers = sets.New[string](), sets.New[string]()
	defined := sets.New[schema.GroupKind]()
	for _, seed := range l.site.seeds {
		defined.Insert(crd.Kind(seed.Unstructured))
		l.contestsGroup(seed)
	}
	for _, seed := range l.site.seeds {
		l.noticePolicy(seed)
		// The server would remember a kind of parameters that one plan brings and the next lacks.
		kind, takesParams := policy.ParamKind(seed.Unstructured)
		if policy.Is(seed.Resource) && takesParams && !catalog.IsBuiltIn(kind.Group) && !defined.Has(kind.GroupKind()) {
			l.site.spent.Store(true)
		}
	}
}

// VetOpenAPI must come before a read of the OpenAPI documents. It reports whether those lag behind the
// CRDs, as a stock server's do, and so behind a reset too.
func (l *Lease) VetOpenAPI(ctx context.Context) (lag bool, _ error) {
	if l.site.options.Binary != "" {
		return true, l.spend()
	}
	return false, l.Parking.removeHidden(ctx)
}

// AwaitEnd gives a sandbox a moment to be found dead, if the error is that of a broken connection.
func AwaitEnd(s *sandbox.Sandbox, err error) {
	if errors.As(err, new(*url.Error)) {
		select {
		case <-time.After(time.Second):
		case <-s.Done():
		}
	}
}

// Explain prefers the sandbox's end to the failed request that showed it. A sandbox that was kept
// from the last plan may have died a moment ago, so that one is only unfit.
func (p *Pool) Explain(err error) error {
	s := p.site
	if err == nil || s == nil || errors.Is(err, ErrUnfit) {
		return err
	} else if AwaitEnd(s.Sandbox, err); s.Err() == nil {
		return err
	}
	if s.resets > 0 {
		return errors.Join(ErrUnfit, s.Err(), p.Close())
	}
	return s.Err()
}
