package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	deploymentutil "k8s.io/kubectl/pkg/util/deployment"
	"k8s.io/utils/ptr"
)

func ofDeployment(deployment *appsv1.Deployment) *Workload {
	spec := deployment.Spec
	hash := templateHash(&spec.Template)
	spec.Template.Labels = labels.Merge(spec.Template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	workload := ofReplicaSet(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: deployment.Name + "-" + hash, Namespace: deployment.Namespace},
		Spec:       appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Template: spec.Template},
	})
	if spec.Paused {
		workload.Replicas = 0
	}
	if spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		rolling := ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		quarter := intstr.FromString("25%")
		// The server stores no malformed value.
		_, unavailable, _ := deploymentutil.ResolveFenceposts(
			cmp.Or(rolling.MaxSurge, &quarter), cmp.Or(rolling.MaxUnavailable, &quarter), int32(workload.Replicas))
		if workload.Replicas > 0 && unavailable == 0 {
			workload.Surge = 1
		}
	}
	return workload
}

func ofReplicaSet(set *appsv1.ReplicaSet) *Workload {
	return &Workload{
		Pod:        newPod(&set.Spec.Template, set.ObjectMeta, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), nil),
		Replicas:   int(ptr.Deref(set.Spec.Replicas, 1)),
		Controller: controllerUser("replicaset-controller"),
	}
}

func ofReplicationController(controller *corev1.ReplicationController) *Workload {
	template := cmp.Or(controller.Spec.Template, &corev1.PodTemplateSpec{})
	kind := corev1.SchemeGroupVersion.WithKind("ReplicationController")
	return &Workload{
		Pod:        newPod(template, controller.ObjectMeta, kind, nil),
		Replicas:   int(ptr.Deref(controller.Spec.Replicas, 1)),
		Controller: controllerUser("replication-controller"),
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

	workload := &Workload{Pod: pod, Replicas: 1, Controller: controllerUser("daemon-set-controller")}
	strategy := set.Spec.UpdateStrategy
	if strategy.Type != appsv1.OnDeleteDaemonSetStrategyType && strategy.RollingUpdate != nil {
		// A missing value counts as 0.
		surge, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
		workload.Surge = min(1, surge)
	}
	return workload
}
