package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	"k8s.io/utils/ptr"
)

func ofDeployment(deployment *appsv1.Deployment) *Workload {
	set := newReplicaSet(deployment)
	workload, status := ofReplicaSet(set), deployment.Status
	workload.Between = &Between{ReplicaSet: set, Controller: controllerUser("deployment-controller")}
	workload.Census = censusOf(status.ObservedGeneration, status.Replicas, status.UpdatedReplicas)
	if workload.Paused = deployment.Spec.Paused; workload.Paused {
		workload.Replicas = 0
	}
	strategy := deployment.Spec.Strategy
	if workload.Strategy = (Strategy{Recreate: true}); strategy.Type != appsv1.RecreateDeploymentStrategyType {
		rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		quarter := intstr.FromString("25%")
		// The server stores no malformed value.
		_, unavailable, _ := deploymentutil.ResolveFenceposts(
			cmp.Or(rolling.MaxSurge, &quarter), cmp.Or(rolling.MaxUnavailable, &quarter), int32(workload.Replicas))
		workload.Strategy = Strategy{MaxUnavailable: min(int(unavailable), workload.Replicas)}
	}
	return workload
}

func newReplicaSet(deployment *appsv1.Deployment) *appsv1.ReplicaSet {
	spec := deployment.Spec.DeepCopy()
	hash := templateHash(&spec.Template)
	mark := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	spec.Template.Labels = labels.Merge(spec.Template.Labels, mark)
	selector := cmp.Or(spec.Selector, &metav1.LabelSelector{})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, mark)
	metadata := childMeta(deployment.ObjectMeta, appsv1.SchemeGroupVersion.WithKind("Deployment"), hash)
	metadata.Labels = spec.Template.Labels
	metadata.Annotations = labels.Merge(deployment.Annotations, labels.Set{deploymentutil.RevisionAnnotation: "1"})
	delete(metadata.Annotations, corev1.LastAppliedConfigAnnotation)
	return &appsv1.ReplicaSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}, ObjectMeta: metadata,
		Spec: appsv1.ReplicaSetSpec{
			Replicas: spec.Replicas, MinReadySeconds: spec.MinReadySeconds, Selector: selector, Template: spec.Template,
		},
	}
}

// newRevision is the record that a StatefulSet's or a DaemonSet's controller keeps of a template.
func newRevision(owner metav1.ObjectMeta, kind string, template *corev1.PodTemplateSpec) *appsv1.ControllerRevision {
	metadata := childMeta(owner, appsv1.SchemeGroupVersion.WithKind(kind), templateHash(template))
	metadata.Labels, metadata.Annotations = template.Labels, owner.Annotations
	return &appsv1.ControllerRevision{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ControllerRevision"}, ObjectMeta: metadata,
		Revision: 1, Data: runtime.RawExtension{Raw: []byte(`{"spec": {}}`)},
	}
}

func censusOf(observedGeneration int64, running, updated int32) Census {
	return Census{Reported: observedGeneration > 0, Running: int(running), Updated: int(updated)}
}

func ofReplicaSet(set *appsv1.ReplicaSet) *Workload {
	return &Workload{
		Pod:        newPod(&set.Spec.Template, set.ObjectMeta, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), nil),
		Replicas:   int(ptr.Deref(set.Spec.Replicas, 1)),
		Controller: controllerUser("replicaset-controller"),
		Strategy:   Strategy{Never: true},
		Census:     censusOf(set.Status.ObservedGeneration, set.Status.Replicas, set.Status.Replicas),
	}
}

func ofReplicationController(controller *corev1.ReplicationController) *Workload {
	template := cmp.Or(controller.Spec.Template, &corev1.PodTemplateSpec{})
	kind, status := corev1.SchemeGroupVersion.WithKind("ReplicationController"), controller.Status
	return &Workload{
		Pod:        newPod(template, controller.ObjectMeta, kind, nil),
		Replicas:   int(ptr.Deref(controller.Spec.Replicas, 1)),
		Controller: controllerUser("replication-controller"),
		Strategy:   Strategy{Never: true},
		Census:     censusOf(status.ObservedGeneration, status.Replicas, status.Replicas),
	}
}

func ofStatefulSet(set *appsv1.StatefulSet) *Workload {
	ordinal := strconv.Itoa(int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start))
	name := set.Name + "-" + ordinal
	pod := newPod(&set.Spec.Template, set.ObjectMeta, appsv1.SchemeGroupVersion.WithKind("StatefulSet"), labels.Set{
		appsv1.StatefulSetRevisionLabel: set.Name + "-" + templateHash(&set.Spec.Template),
		appsv1.StatefulSetPodNameLabel:  name,
		appsv1.PodIndexLabel:            ordinal,
	})
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, set.Spec.ServiceName
	workload := &Workload{
		Pod: pod, Replicas: int(ptr.Deref(set.Spec.Replicas, 1)), Controller: controllerUser("statefulset-controller"),
		Census: censusOf(set.Status.ObservedGeneration, set.Status.Replicas, set.Status.UpdatedReplicas),
	}
	revision := newRevision(set.ObjectMeta, "StatefulSet", &set.Spec.Template)
	workload.Between = &Between{Revision: revision, Controller: workload.Controller}
	rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	workload.Strategy = Strategy{
		Never:          set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		MaxUnavailable: 1, Partition: int(ptr.Deref(rolling.Partition, 0)),
	}

	selected := ptr.Deref(set.Spec.Selector, metav1.LabelSelector{}).MatchLabels
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := &corev1.PersistentVolumeClaim{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
			ObjectMeta: metav1.ObjectMeta{
				Name:        template.Name + "-" + name,
				Namespace:   set.Namespace,
				Labels:      labels.Merge(template.Labels, selected),
				Annotations: template.Annotations,
			},
			Spec: template.Spec,
		}
		workload.Claims = append(workload.Claims, claim)
		volume := corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}}
		// The template's volumes keep their indexes, so that a path into the Pod is true of the template.
		sameName := func(own corev1.Volume) bool { return own.Name == volume.Name }
		if i := slices.IndexFunc(pod.Spec.Volumes, sameName); i >= 0 {
			pod.Spec.Volumes[i] = volume
		} else {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
	return workload
}

func ofDaemonSet(set *appsv1.DaemonSet) *Workload {
	pod := newPod(&set.Spec.Template, set.ObjectMeta, appsv1.SchemeGroupVersion.WithKind("DaemonSet"), labels.Set{
		appsv1.DefaultDaemonSetUniqueLabelKey: templateHash(&set.Spec.Template),
		"pod-template-generation":             cmp.Or(set.Annotations[appsv1.DeprecatedTemplateGeneration], "1"),
	})
	tolerate := func(effect corev1.TaintEffect, taints ...string) {
		for _, taint := range taints {
			toleration := corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: effect}
			matches := func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) }
			if !slices.ContainsFunc(pod.Spec.Tolerations, matches) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
			}
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}

	status := set.Status
	workload := &Workload{
		Pod: pod, Replicas: 1, Controller: controllerUser("daemon-set-controller"),
		Census: censusOf(status.ObservedGeneration, status.CurrentNumberScheduled, status.UpdatedNumberScheduled),
	}
	revision := newRevision(set.ObjectMeta, "DaemonSet", &set.Spec.Template)
	workload.Between = &Between{Revision: revision, Controller: workload.Controller}
	rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
	// A missing value counts as 0.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, 1, true)
	workload.Strategy = Strategy{
		Never: set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType, MaxUnavailable: 1 - min(1, surge),
	}
	return workload
}

// RunsOn reports whether a DaemonSet's controller would make a Pod for the node.
func (w *Workload) RunsOn(node *corev1.Node) bool {
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	spec := w.Pod.Spec
	_, repelled := scheduling.FindMatchingUntoleratedTaint(
		klog.Logger{}, node.Spec.Taints, spec.Tolerations, repels, true)
	// As for the controller, a selector that does not parse matches nothing.
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(w.Pod).Match(node)
	return selected && !repelled && cmp.Or(spec.NodeName, node.Name) == node.Name
}
