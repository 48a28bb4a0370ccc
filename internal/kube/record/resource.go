package record

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is where Helm keeps its records.
func Resource(inConfigMaps bool) schema.GroupVersionResource {
	if inConfigMaps {
		return corev1.SchemeGroupVersion.WithResource("configmaps")
	}
	return corev1.SchemeGroupVersion.WithResource("secrets")
}
