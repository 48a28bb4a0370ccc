package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

const registry = "/registry/"

// Object is an object to store as it is, with no validation or admission. That keeps what the
// API would refuse or wipe: managedFields, status, and content that is no longer valid.
type Object struct {
	Resource schema.GroupResource
	*unstructured.Unstructured
}

// Key names a stored object.
type Key struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

func (o Object) key() Key {
	return Key{o.Resource, o.GetNamespace(), o.GetName()}
}

func (k Key) path() string {
	return resourcePrefix(k.Resource) + path.Join(k.Namespace, k.Name)
}

// resourcePrefix follows kube-apiserver's layout, which is internal; verifyKeys checks it.
func resourcePrefix(resource schema.GroupResource) string {
	if !isBuiltIn(resource) || resource.Group == apiextensionsv1.GroupName {
		return registry + resource.Group + "/" + resource.Resource + "/"
	}
	return registry + cmp.Or(storedAs[resource.Resource], resource.Resource) + "/"
}

// storedAs has the built-in resources that are not stored under their own names.
var storedAs = map[string]string{
	"replicationcontrollers": "controllers",
	"endpoints":              "services/endpoints",
	"services":               "services/specs",
	"nodes":                  "minions",
	"ingresses":              "ingress",
	"podsecuritypolicies":    "podsecuritypolicy",
}

func isBuiltIn(resource schema.GroupResource) bool {
	return resource.Group == apiextensionsv1.GroupName || scheme.Scheme.IsGroupRegistered(resource.Group)
}

// encode leaves the caller's object untouched. What it makes up is the same each time, so that a cluster
// which is seeded again is the same cluster.
func (o Object) encode(epoch metav1.Time) ([]byte, error) {
	stored := &unstructured.Unstructured{Object: maps.Clone(o.Object)}
	metadata, _ := o.Object["metadata"].(map[string]any)
	stored.Object["metadata"] = maps.Clone(metadata)
	if stored.GetName() == "" {
		return nil, fmt.Errorf("cannot store a %s that has no name", o.GetKind())
	}
	stored.SetResourceVersion("")
	if created := stored.GetCreationTimestamp(); created.IsZero() {
		stored.SetCreationTimestamp(epoch)
	}
	if stored.GetUID() == "" {
		content, _ := json.Marshal(stored.Object) // It fails again below.
		stored.SetUID(types.UID(uuid.NewSHA1(uuid.Nil, content).String()))
	}
	value, err := json.Marshal(stored.Object)
	if err == nil && len(value) > bulky && scheme.Scheme.Recognizes(o.GroupVersionKind()) {
		value, err = asProtobuf(value)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %s %s: %w", o.GetKind(), o.GetName(), err)
	}
	return value, nil
}

// bulky is the size from which JSON's escapes may take an object over etcd's limit.
const bulky = 1 << 20

// asProtobuf gives a built-in object the form, and so the size, that it has in a real etcd.
func asProtobuf(encoded []byte) ([]byte, error) {
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(encoded, nil, nil)
	if err != nil {
		return nil, err
	}
	return runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), typed)
}

// Seed stores objects in the running sandbox, in place of any with their names. A Service's
// addresses and node ports become taken. Call Settle before a write that must meet them.
func (s *Sandbox) Seed(ctx context.Context, objects ...Object) error {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	if err := (allocator{s.store, s.services, s.minor}).allocateAll(ctx, objects); err != nil {
		return err
	} else if err := s.store.put(ctx, objects); err != nil {
		return err
	}
	for _, object := range objects {
		s.canaries.changed(resourcePrefix(object.Resource))
	}
	return s.canaries.verifyKeys(ctx, objects)
}

// Remove deletes objects at once, whatever their finalizers.
func (s *Sandbox) Remove(ctx context.Context, keys ...Key) error {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	for _, key := range keys {
		deleted, err := s.store.do(ctx, clientv3.OpDelete(key.path()))
		if err != nil {
			return fmt.Errorf("removing %s from the sandbox's etcd: %w", key.path(), err)
		}
		if deleted.Del().Deleted > 0 {
			s.canaries.changed(resourcePrefix(key.Resource))
		}
	}
	return nil
}

// verifyKeys reads one object of each built-in resource back through the API, so that a change
// in kube-apiserver's layout is an error, and never a cluster that only seems empty.
func (c *canaries) verifyKeys(ctx context.Context, objects []Object) error {
	for _, object := range objects {
		if _, verified := c.verified.Load(object.Resource); verified || !isBuiltIn(object.Resource) {
			continue
		}
		client := c.metadata.Resource(object.Resource.WithVersion(object.GroupVersionKind().Version))
		_, err := client.Namespace(object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{})
		if err != nil && !isUnserved(err) {
			return fmt.Errorf("the sandbox cannot read the copy of %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		c.verified.Store(object.Resource, true)
	}
	return nil
}

// isUnserved tells a resource that this server lacks from an object that it cannot find.
func isUnserved(err error) bool {
	return apierrors.IsNotFound(err) && (apierrors.IsUnexpectedServerError(err) ||
		err.Error() == "the server could not find the requested resource")
}

// literal makes an object from YAML that is part of this package.
func literal(format string, args ...any) Object {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), object); err != nil {
		panic(err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return Object{resource.GroupResource(), object}
}

// systemObjects are what controllers give a new cluster, at a time that nothing waits for.
func systemObjects(services serviceRanges, minor int) []Object {
	var objects []Object
	for _, name := range []string{"default", "kube-system", "kube-public", "kube-node-lease"} {
		objects = append(objects,
			literal(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}, spec: {finalizers: [kubernetes]}}`, name),
			literal(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %s}}`, name))
	}
	address := services.cidrs[0].Addr().Next()
	objects = append(objects, literal(`{apiVersion: v1, kind: Service,
  metadata: {name: kubernetes, namespace: default, labels: {component: apiserver, provider: kubernetes}},
  spec: {clusterIP: %[1]q, clusterIPs: [%[1]q], ports: [{name: https, port: 443, targetPort: 6443}]}}`, address))
	if minor < ipAddressMinor {
		return objects
	}
	ports := literal(`{apiVersion: v1, kind: RangeAllocation, metadata: {name: servicenodeports}, range: %q}`,
		services.ports)
	ports.Resource.Resource = "ranges"
	return append(objects, ports, ipAddress(address, "default", "kubernetes"),
		literal(`{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: kubernetes},
  spec: {cidrs: ["%s"]}, status: {conditions: [{type: Ready, status: "True"}]}}`,
			strings.Join(services.cidrTexts(), `", "`)))
}
