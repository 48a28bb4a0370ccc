package pool

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/recall"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/policy"
	"github.com/chartcheck/chartcheck/sandbox"
)

// selfContained lists the built-in resources for which the server reads no other object but those of
// sandbox.Surroundings and a quota, and writes none. Custom resources are like them.
func selfContained() []string {
	return strings.Fields(`configmaps endpoints limitranges secrets serviceaccounts
		daemonsets.apps deployments.apps replicasets.apps statefulsets.apps cronjobs.batch jobs.batch
		horizontalpodautoscalers.autoscaling poddisruptionbudgets.policy networkpolicies.networking.k8s.io
		clusterrolebindings.rbac.authorization.k8s.io clusterroles.rbac.authorization.k8s.io
		rolebindings.rbac.authorization.k8s.io roles.rbac.authorization.k8s.io
		mutatingwebhookconfigurations.admissionregistration.k8s.io
		validatingwebhookconfigurations.admissionregistration.k8s.io
		validatingadmissionpolicies.admissionregistration.k8s.io
		validatingadmissionpolicybindings.admissionregistration.k8s.io`)
}

// Change is an administrator's write of an object that no quota counts, or with no Body its deletion.
type Change struct {
	sandbox.Key
	Body   *unstructured.Unstructured
	Exists bool
}

func (l *Lease) isSelfContained(c Change) bool {
	switch c.Resource {
	case corev1.Resource("namespaces"):
		// A change of its labels is set against its Pods.
		return c.Body != nil && !c.Exists
	case corev1.Resource("services"):
		// A policy or a webhook may give an address to one that asks for none.
		if c.Body == nil || l.groupsJudged.HasAny("*", corev1.GroupName) {
			return false
		}
		address, _, _ := unstructured.NestedString(c.Body.Object, "spec", "clusterIP")
		return address == corev1.ClusterIPNone
	}
	return !catalog.IsBuiltIn(c.Resource.Group) || slices.Contains(selfContained(), c.Resource.String())
}

// Recall lets the requests for a change be answered as in an earlier plan, until the window is closed.
// It returns nil where other objects may bear on them.
func (l *Lease) Recall(ctx context.Context, change Change, unsay func(calls int)) (*recall.Window, error) {
	if change.Name == "" || !l.isSelfContained(change) || l.groupsJudgedByOthers.HasAny("*", change.Resource.Group) {
		return nil, nil
	}
	return l.site.memory.Open(ctx, change.Key, unsay)
}

// EndRecall closes the windows that are still open.
func (l *Lease) EndRecall() {
	l.site.memory.CloseAll()
}

// Heard must be told of each review that the lease's reviewer answers.
func (l *Lease) Heard(key sandbox.Key, webhook sandbox.Webhook, review, answer []byte, err error) {
	l.site.memory.Hear(key, webhook, review, answer, err)
}

func (l *Lease) noticePolicy(object sandbox.Object) {
	if policy.Is(object.Resource) || policy.IsWebhook(object.Resource) {
		groups := policy.Groups(object.Unstructured)
		if l.groupsJudged.Insert(groups...); policy.ReadsOthers(object.Unstructured) {
			l.groupsJudgedByOthers.Insert(groups...)
		}
	}
}

// Recalled counts the writes and deletions that the running sandbox's server has been spared.
func (p *Pool) Recalled() int {
	if p.site == nil {
		return 0
	}
	return p.site.memory.Recalled()
}
