package parity

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/sandbox"
)

// These are the statuses that the waiters of both majors look for. A workload's take its
// generation and its replicas.
const (
	readyPod  = `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`
	failedJob = `{"startTime": "2020-01-01T00:00:00Z", "conditions": [
		{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]}`
	completeJob = `{"startTime": "2020-01-01T00:00:00Z", "completionTime": "2020-01-01T00:00:01Z", "succeeded": 1,
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}`
	readyDaemonSet = `{"observedGeneration": %d, "desiredNumberScheduled": %d, "currentNumberScheduled": %[2]d,
		"updatedNumberScheduled": %[2]d, "numberReady": %[2]d, "numberAvailable": %[2]d}`
	readyStatefulSet = `{"observedGeneration": %d, "replicas": %d, "currentReplicas": %[2]d,
		"updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d}`
	readyDeployment = `{"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d,
		"availableReplicas": %[2]d, "conditions": [{"type": "Available", "status": "True"},
		{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}`
)

func (c *Cluster) markReady(ctx context.Context, owner sandbox.Object) error {
	replicas, _, _ := unstructured.NestedInt64(owner.Object, "spec", "replicas")
	status := completeJob
	switch owner.GetKind() {
	case "DaemonSet":
		status = fmt.Sprintf(readyDaemonSet, owner.GetGeneration(), 1)
	case "StatefulSet":
		status = fmt.Sprintf(readyStatefulSet, owner.GetGeneration(), replicas)
	case "Deployment":
		status = fmt.Sprintf(readyDeployment, owner.GetGeneration(), replicas)
		if err := c.Seed(ctx, readyReplicaSet(owner, replicas)); err != nil {
			return err
		}
	}
	return c.setStatus(ctx, keyOf(owner), status)
}

// readyReplicaSet is where Helm 3 reads whether a Deployment is ready.
func readyReplicaSet(deployment sandbox.Object, replicas int64) sandbox.Object {
	spec, _, _ := unstructured.NestedMap(deployment.Object, "spec")
	labels, _, _ := unstructured.NestedStringMap(spec, "template", "metadata", "labels")
	set := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "ReplicaSet",
		"spec":   map[string]any{"replicas": replicas, "selector": spec["selector"], "template": spec["template"]},
		"status": map[string]any{"replicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas},
	}}
	set.SetNamespace(deployment.GetNamespace())
	set.SetName(deployment.GetName())
	set.SetLabels(labels)
	set.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(deployment, deployment.GroupVersionKind())})
	return sandbox.Object{Resource: appsv1.Resource("replicasets"), Unstructured: set}
}

// isDone says that a workload's controller has nothing left to do.
func isDone(owner sandbox.Object) bool {
	observed, _, _ := unstructured.NestedInt64(owner.Object, "status", "observedGeneration")
	return isOver(owner) || observed == owner.GetGeneration()
}

// isOver is true of a Job that has ended, whose Pods take no more quota.
func isOver(owner sandbox.Object) bool {
	conditions, _, _ := unstructured.NestedSlice(owner.Object, "status", "conditions")
	return owner.GetKind() == "Job" && len(conditions) > 0
}
