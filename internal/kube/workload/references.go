package workload

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

const (
	anyContainer = "initContainers|containers.*"
	rbacGroup    = "rbac.authorization.k8s.io"
)

var storageClass = Target{Group: "storage.k8s.io", Kind: "StorageClass"}

// Target names an object at any version. Namespace is empty for a cluster-scoped kind.
type Target struct {
	Group, Kind, Namespace, Name string
}

// TargetOf names an object.
func TargetOf(object *unstructured.Unstructured) Target {
	return Target{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

// GroupKind is the target's.
func (t Target) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: t.Group, Kind: t.Kind}
}

func (t Target) String() string {
	return finding.Object{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name}.String()
}

// Use is what a reference is for. It is empty where the server finds a lack, or where one may do no harm.
type Use string

// The uses.
const (
	Env      Use = "env"
	Volume   Use = "volume"
	Backend  Use = "backend"
	Role     Use = "role"
	Subject  Use = "subject"
	Scaled   Use = "scaled"
	Selected Use = "selected"
)

// Reference leads from one object to another, or by a Selector to Pods.
type Reference struct {
	Target
	Selector map[string]string
	Use      Use
	// Path leads to the name or the selector in the object that refers.
	Path fieldpath.Path
	// Parts are the keys or the ports that the target must have.
	Parts []Part
}

// Part is a key, or a port's name or number, with the path to where it is asked for.
type Part struct {
	Name string
	Path fieldpath.Path
}

// Dependencies are the references to single objects without which an object does not work.
func Dependencies(object *unstructured.Unstructured) []Reference {
	return slices.DeleteFunc(References(object), func(r Reference) bool {
		return r.Use == Subject || r.Use == Selected
	})
}

// References lists what an object refers to and does not mark optional, once for each place.
func References(object *unstructured.Unstructured) []Reference {
	c := collector{root: object.Object, namespace: object.GetNamespace()}
	if spec := kindOf(object).specPath; spec != nil {
		c.addPodSpec(spec)
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "StatefulSet.apps":
		c.dropReplacedVolumes()
		c.add(nil, "spec.volumeClaimTemplates.*.spec.storageClassName", storageClass, "", "")
	case "PersistentVolumeClaim":
		// A claim that names its volume needs no provisioner, and its class is only a label.
		if textAt(c.root, fieldpath.Keys("spec", "volumeName")) == "" {
			c.add(nil, "spec.storageClassName", storageClass, "", "")
		}
	case "Service":
		c.addSelector()
	case "RoleBinding." + rbacGroup, "ClusterRoleBinding." + rbacGroup:
		c.addBinding()
	case "Ingress.networking.k8s.io", "Ingress.extensions":
		c.addIngress()
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		c.addServices("webhooks.*.clientConfig.service")
	case "APIService.apiregistration.k8s.io":
		c.addServices("spec.service")
	case "HorizontalPodAutoscaler.autoscaling":
		target := fieldpath.Keys("spec", "scaleTargetRef")
		apiVersion := textAt(c.root, target.Child("apiVersion"))
		kind := schema.FromAPIVersionAndKind(apiVersion, textAt(c.root, target.Child("kind")))
		c.add(target, "name", Target{Group: kind.Group, Kind: kind.Kind, Namespace: c.namespace}, Scaled, "")
	}
	return c.found
}

type collector struct {
	root      map[string]any
	namespace string
	found     []Reference
}

func (c *collector) local(kind string) Target {
	return Target{Kind: kind, Namespace: c.namespace}
}

// add completes the target with each name that fits the pattern. The pattern of the parts starts beside the name.
func (c *collector) add(start fieldpath.Path, pattern string, target Target, use Use, parts string) {
	for _, path := range expand(c.root, start, pattern) {
		optional, _ := sibling(path, "optional").Get(c.root)
		if target.Name = textAt(c.root, path); target.Name != "" && optional != true {
			c.found = append(c.found,
				Reference{Target: target, Use: use, Path: path, Parts: c.parts(path[:len(path)-1], parts)})
		}
	}
}

func (c *collector) parts(start fieldpath.Path, pattern string) (parts []Part) {
	for _, path := range expand(c.root, start, pattern) {
		if value, _ := path.Get(c.root); value != "" {
			parts = append(parts, Part{fmt.Sprint(value), path})
		}
	}
	return parts
}

func (c *collector) addServices(pattern string) {
	for _, path := range expand(c.root, nil, pattern) {
		c.add(path, "name", Target{Kind: "Service", Namespace: textAt(c.root, path.Child("namespace"))}, "", "")
	}
}

// addSelector leaves out numbered ports, which a container need not declare.
func (c *collector) addSelector() {
	selector, _, _ := unstructured.NestedStringMap(c.root, "spec", "selector")
	if len(selector) == 0 || textAt(c.root, fieldpath.Keys("spec", "type")) == "ExternalName" {
		return
	}
	named := slices.DeleteFunc(c.parts(nil, "spec.ports.*.targetPort"), func(port Part) bool {
		return textAt(c.root, port.Path) == ""
	})
	for i, port := range named {
		named[i].Name = portName(port.Name, textAt(c.root, sibling(port.Path, "protocol")))
	}
	c.found = append(c.found, Reference{c.local("Pod"), selector, Selected, fieldpath.Keys("spec", "selector"), named})
}

func (c *collector) addBinding() {
	role := Target{Group: rbacGroup, Kind: textAt(c.root, fieldpath.Keys("roleRef", "kind"))}
	if role.Kind == "Role" {
		role.Namespace = c.namespace
	}
	c.add(nil, "roleRef.name", role, Role, "")
	for _, path := range expand(c.root, nil, "subjects.*") {
		if textAt(c.root, path.Child("kind")) == "ServiceAccount" {
			namespace := cmp.Or(textAt(c.root, path.Child("namespace")), c.namespace)
			c.add(path, "name", Target{Kind: "ServiceAccount", Namespace: namespace}, Subject, "")
		}
	}
}

func (c *collector) addIngress() {
	for _, backend := range slices.Concat(
		expand(c.root, nil, "spec.defaultBackend|backend"), expand(c.root, nil, "spec.rules.*.http.paths.*.backend"),
	) {
		c.add(backend, "service.name", c.local("Service"), Backend, "port.name|number")
		c.add(backend, "serviceName", c.local("Service"), Backend, "servicePort")
	}
	// With this port, the name is that of an action in an annotation for AWS's controller.
	c.found = slices.DeleteFunc(c.found, func(backend Reference) bool {
		return len(backend.Parts) > 0 && backend.Parts[0].Name == "use-annotation"
	})
	c.add(nil, "spec.tls.*.secretName", c.local("Secret"), "", "")
}

// addPodSpec leaves out imagePullSecrets, since the kubelet tries the pull without a missing one.
func (c *collector) addPodSpec(spec fieldpath.Path) {
	for _, source := range []struct{ kind, pattern string }{
		{"ConfigMap", "env.*.valueFrom.configMapKeyRef.name"}, {"ConfigMap", "envFrom.*.configMapRef.name"},
		{"Secret", "env.*.valueFrom.secretKeyRef.name"}, {"Secret", "envFrom.*.secretRef.name"},
	} {
		c.add(spec, anyContainer+"."+source.pattern, c.local(source.kind), Env, "key")
	}
	mounts := c.parts(spec, anyContainer+".volumeMounts|volumeDevices.*.name")
	for _, volume := range expand(c.root, spec, "volumes.*") {
		// The kubelet passes over a volume that no container mounts, but the scheduler wants its claim.
		use, name := Use(""), textAt(c.root, volume.Child("name"))
		if slices.ContainsFunc(mounts, func(mount Part) bool { return mount.Name == name }) {
			use = Volume
		}
		for _, source := range []struct{ kind, pattern string }{
			{"ConfigMap", "configMap.name"}, {"ConfigMap", "projected.sources.*.configMap.name"},
			{"Secret", "secret.secretName"}, {"Secret", "projected.sources.*.secret.name"},
			{"Secret", "*.secretRef|nodePublishSecretRef.name"},
		} {
			c.add(volume, source.pattern, c.local(source.kind), use, "items.*.key")
		}
		c.add(volume, "persistentVolumeClaim.claimName", c.local("PersistentVolumeClaim"), Volume, "")
	}
	account := "serviceAccountName"
	if textAt(c.root, spec.Child(account)) == "" {
		account = "serviceAccount"
	}
	// Every namespace gets a default account.
	if textAt(c.root, spec.Child(account)) != "default" {
		c.add(spec, account, c.local("ServiceAccount"), "", "")
	}
	c.add(spec, "priorityClassName", Target{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, "", "")
	c.add(spec, "runtimeClassName", Target{Group: "node.k8s.io", Kind: "RuntimeClass"}, "", "")
	c.add(spec, "volumes.*.ephemeral.volumeClaimTemplate.spec.storageClassName", storageClass, "", "")
}

// dropReplacedVolumes forgets the volumes that a StatefulSet's claim templates take the place of.
func (c *collector) dropReplacedVolumes() {
	for _, claim := range expand(c.root, nil, "spec.volumeClaimTemplates.*.metadata.name") {
		for _, volume := range expand(c.root, nil, "spec.template.spec.volumes.*") {
			if textAt(c.root, volume.Child("name")) == textAt(c.root, claim) {
				c.found = slices.DeleteFunc(c.found, func(reference Reference) bool {
					return reference.Path.HasPrefix(volume)
				})
			}
		}
	}
}
