package workload

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Offers lists the parts that a reference can ask of an object: its keys, or a Service's ports.
func Offers(object *unstructured.Unstructured) (names []string) {
	for _, path := range expand(object.Object, nil, "data|stringData|binaryData") {
		data, _ := object.Object[path[0].Key].(map[string]any)
		names = append(names, slices.Sorted(maps.Keys(data))...)
	}
	for _, path := range expand(object.Object, nil, "spec.ports.*.name|port") {
		value, _ := path.Get(object.Object)
		names = append(names, fmt.Sprint(value))
	}
	return names
}

// PortNames lists those that a Service can target: of the containers, and of the init containers that run on.
func (w *Workload) PortNames() (names []string) {
	for i, container := range slices.Concat(w.Pod.Spec.Containers, w.Pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if port.Name != "" && (i < len(w.Pod.Spec.Containers) || container.RestartPolicy != nil) {
				names = append(names, portName(port.Name, string(port.Protocol)))
			}
		}
	}
	return names
}

// portName tells the protocols apart, as a Service finds a port by both.
func portName(name, protocol string) string {
	if protocol == "" || protocol == string(corev1.ProtocolTCP) {
		return name
	}
	return name + "/" + protocol
}

// MayMatch reports whether a selector can fit one of its Pods. A label that a controller sets may have any value.
func (w *Workload) MayMatch(selector map[string]string) bool {
	for key, wanted := range selector {
		value, has := w.Pod.Labels[key]
		varies := strings.HasSuffix(key, "-hash") || strings.HasSuffix(key, "-index") ||
			strings.HasSuffix(key, "controller-uid")
		if ordinals, isNumbered := strings.CutSuffix(w.Pod.Name, "0"); key == "statefulset.kubernetes.io/pod-name" {
			varies = isNumbered && strings.HasPrefix(wanted, ordinals)
		}
		if !has || value != wanted && !varies {
			return false
		}
	}
	return true
}

// Mounts reports whether one of its Pods uses a claim.
func (w *Workload) Mounts(claim Target) bool {
	return w.MakesClaim(claim) || w.Pod.Namespace == claim.Namespace && slices.Contains(w.ClaimNames(), claim.Name)
}

// MakesClaim reports whether a StatefulSet makes a claim of that name for one of its Pods.
func (w *Workload) MakesClaim(claim Target) bool {
	const digits = "0123456789"
	return slices.ContainsFunc(w.Claims, func(first *corev1.PersistentVolumeClaim) bool {
		return first.Namespace == claim.Namespace &&
			strings.TrimRight(first.Name, digits) == strings.TrimRight(claim.Name, digits)
	})
}

// ClaimNames are those of its first Pod.
func (w *Workload) ClaimNames() (names []string) {
	for _, volume := range w.Pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// HasData reports whether one of its containers mounts a claim.
func (w *Workload) HasData(container corev1.Container) bool {
	return slices.ContainsFunc(w.Pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil &&
			slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
				return m.Name == volume.Name
			})
	})
}

// Succeeds reports whether it seems to be another workload under a new name, by the image of its first container.
func (w *Workload) Succeeds(old *Workload) bool {
	now, then := w.repository(), old.repository()
	overlap := func(a, b string) bool { return strings.Contains(a, b) || strings.Contains(b, a) }
	// Another publisher's image is the same program if the names agree too.
	isOfOther := overlap(path.Base(now), path.Base(then)) &&
		(path.Base(now) != path.Base(then) || overlap(w.Pod.GenerateName, old.Pod.GenerateName))
	return w.Pod.Namespace == old.Pod.Namespace && now != "" && then != "" && (now == then || isOfOther)
}

// repository is without its registry, and empty for a name that does not parse.
func (w *Workload) repository() string {
	if len(w.Pod.Spec.Containers) == 0 {
		return ""
	}
	named, err := reference.ParseNormalizedNamed(w.Pod.Spec.Containers[0].Image)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(reference.Path(named), "library/")
}
