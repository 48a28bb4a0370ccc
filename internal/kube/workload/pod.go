package workload

import (
	"cmp"
	"fmt"
	"hash/fnv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/storage/names"
)

// standInUID is for an owner that has not been stored.
const standInUID types.UID = "00000000-0000-4000-8000-000000000000"

func controllerUser(account string) string {
	return serviceaccount.MakeUsername(metav1.NamespaceSystem, account)
}

// newPod makes a Pod from a template, named as the server would name it from its owner.
func newPod(
	template *corev1.PodTemplateSpec, owner metav1.ObjectMeta, kind schema.GroupVersionKind, extraLabels labels.Set,
) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.Namespace,
			Labels:          labels.Merge(template.Labels, extraLabels),
			Annotations:     template.Annotations,
			Finalizers:      template.Finalizers,
			OwnerReferences: ownedBy(owner, kind),
			GenerateName:    owner.Name + "-",
		},
		Spec: template.Spec,
	}
	pod.Name = generatedName(pod.GenerateName, kind.Kind)
	return pod
}

func ownedBy(owner metav1.ObjectMeta, kind schema.GroupVersionKind) []metav1.OwnerReference {
	owner.UID = cmp.Or(owner.UID, standInUID)
	return []metav1.OwnerReference{*metav1.NewControllerRef(&owner, kind)}
}

// childMeta is for an object that a controller names itself, by a suffix to its owner's name.
func childMeta(owner metav1.ObjectMeta, kind schema.GroupVersionKind, suffix string) metav1.ObjectMeta {
	stem := owner.Name[:min(len(owner.Name), validation.DNS1123SubdomainMaxLength-len(suffix)-1)]
	return metav1.ObjectMeta{
		Name: stem + "-" + suffix, Namespace: owner.Namespace, OwnerReferences: ownedBy(owner, kind),
	}
}

func generatedName(prefix, kind string) string {
	return prefix[:min(len(prefix), names.MaxGeneratedNameLength)] + digest(kind + "/" + prefix)[5:]
}

// templateHash stands for a controller's hash, which has up to ten characters.
func templateHash(template *corev1.PodTemplateSpec) string {
	return digest(template.String())
}

func digest(text string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(text))
	return rand.SafeEncodeString(fmt.Sprintf("%010d", hash.Sum32()))
}

func ofPod(pod *corev1.Pod) *Workload {
	census := Census{Reported: true, Running: 1}
	if phase := pod.Status.Phase; phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		census.Running, census.Ended = 0, 1
	}
	pod.UID, pod.ResourceVersion, pod.Generation, pod.ManagedFields = "", "", 0, nil
	pod.CreationTimestamp, pod.Status = metav1.Time{}, corev1.PodStatus{}
	return &Workload{Pod: pod, Replicas: 1, Census: census}
}
