package fields

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// As converts an object. It leaves empty what does not convert, which only one that the server has refused can have.
func As[T any](object *unstructured.Unstructured) *T {
	value := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, value)
	return value
}
