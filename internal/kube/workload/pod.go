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
	owner.UID = cmp.Or(owner.UID, standInUID)
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.Namespace,
			Labels:          labels.Merge(template.Labels, extraLabels),
			Annotations:     template.Annotations,
			Finalizers:      template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&owner, kind)},
		},
		Spec: template.Spec,
	}
	pod.Name = generatedName(owner.Name+"-", kind.Kind)
	return pod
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
	pod.UID, pod.ResourceVersion, pod.Generation, pod.ManagedFields = "", "", 0, nil
	pod.CreationTimestamp, pod.Status = metav1.Time{}, corev1.PodStatus{}
	return &Workload{Pod: pod, Replicas: 1}
}
