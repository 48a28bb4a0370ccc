package mirror

import (
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/sandbox"
)

// Ref names an object at a version.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// RefTo names an object of a resource.
func RefTo(resource schema.GroupVersionResource, object *unstructured.Unstructured) Ref {
	return Ref{resource, object.GetNamespace(), object.GetName()}
}

// Key names the object at any version.
func (r Ref) Key() sandbox.Key {
	return sandbox.Key{Resource: r.Resource.GroupResource(), Namespace: r.Namespace, Name: r.Name}
}

func (r Ref) String() string {
	return r.Resource.Resource + " " + path.Join(r.Namespace, r.Name)
}

// IsNameable is false where a client would refuse to make the request.
func (r Ref) IsNameable() bool {
	return r.Name != "" && len(rest.IsValidPathSegmentName(r.Name))+len(rest.IsValidPathSegmentName(r.Namespace)) == 0
}
