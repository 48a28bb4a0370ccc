package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

const (
	anyContainer = "initContainers|containers.*"
	rbacGroup    = "rbac.authorization.k8s.io"
)

var storageClass = Reference{Group: "storage.k8s.io", Kind: "StorageClass"}

// Reference names an object that another cannot work without.
type Reference struct {
	// Namespace is empty for a cluster-scoped kind.
	Group, Kind, Namespace, Name string
	// Path leads to the name in the object that refers.
	Path fieldpath.Path
}

// References lists what the object cannot work without, once for each place that names it.
func References(object *unstructured.Unstructured) []Reference {
	c := collector{root: object.Object}
	namespace := object.GetNamespace()
	if spec := kindOf(object).specPath; spec != nil {
		c.addPodSpec(spec, namespace)
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "StatefulSet.apps":
		c.dropReplacedVolumes()
		c.add(nil, "spec.volumeClaimTemplates.*.spec.storageClassName", storageClass)
	case "PersistentVolumeClaim":
		// A claim that names its volume needs no provisioner, and its class is only a label.
		if textAt(c.root, fieldpath.Keys("spec", "volumeName")) == "" {
			c.add(nil, "spec.storageClassName", storageClass)
		}
	case "RoleBinding." + rbacGroup, "ClusterRoleBinding." + rbacGroup:
		role := Reference{Group: rbacGroup, Kind: textAt(c.root, fieldpath.Keys("roleRef", "kind"))}
		if role.Kind == "Role" {
			role.Namespace = namespace
		}
		c.add(nil, "roleRef.name", role)
	case "Ingress.networking.k8s.io":
		c.add(nil, "spec.defaultBackend.service.name", Reference{Kind: "Service", Namespace: namespace})
		c.add(nil, "spec.rules.*.http.paths.*.backend.service.name", Reference{Kind: "Service", Namespace: namespace})
		c.add(nil, "spec.tls.*.secretName", Reference{Kind: "Secret", Namespace: namespace})
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		c.addServices("webhooks.*.clientConfig.service")
	case "APIService.apiregistration.k8s.io":
		c.addServices("spec.service")
	case "HorizontalPodAutoscaler.autoscaling":
		target := fieldpath.Keys("spec", "scaleTargetRef")
		apiVersion := textAt(c.root, target.Child("apiVersion"))
		kind := schema.FromAPIVersionAndKind(apiVersion, textAt(c.root, target.Child("kind")))
		c.add(target, "name", Reference{Group: kind.Group, Kind: kind.Kind, Namespace: namespace})
	}
	return c.found
}

type collector struct {
	root  map[string]any
	found []Reference
}

// add completes the reference with each name that fits the pattern and is not marked optional.
func (c *collector) add(start fieldpath.Path, pattern string, reference Reference) {
	for _, path := range expand(c.root, start, pattern) {
		optional, _ := sibling(path, "optional").Get(c.root)
		if reference.Name, reference.Path = textAt(c.root, path), path; reference.Name != "" && optional != true {
			c.found = append(c.found, reference)
		}
	}
}

func (c *collector) addServices(pattern string) {
	for _, path := range expand(c.root, nil, pattern) {
		c.add(path, "name", Reference{Kind: "Service", Namespace: textAt(c.root, path.Child("namespace"))})
	}
}

// addPodSpec leaves out imagePullSecrets, since the kubelet tries the pull without a missing one.
func (c *collector) addPodSpec(spec fieldpath.Path, namespace string) {
	for _, source := range []struct{ kind, pattern string }{
		{"ConfigMap", anyContainer + ".env.*.valueFrom.configMapKeyRef.name"},
		{"ConfigMap", anyContainer + ".envFrom.*.configMapRef.name"},
		{"ConfigMap", "volumes.*.configMap.name"},
		{"ConfigMap", "volumes.*.projected.sources.*.configMap.name"},
		{"Secret", anyContainer + ".env.*.valueFrom.secretKeyRef.name"},
		{"Secret", anyContainer + ".envFrom.*.secretRef.name"},
		{"Secret", "volumes.*.secret.secretName"},
		{"Secret", "volumes.*.projected.sources.*.secret.name"},
		{"Secret", "volumes.*.*.secretRef|nodePublishSecretRef.name"},
		{"PersistentVolumeClaim", "volumes.*.persistentVolumeClaim.claimName"},
	} {
		c.add(spec, source.pattern, Reference{Kind: source.kind, Namespace: namespace})
	}
	account := "serviceAccountName"
	if textAt(c.root, spec.Child(account)) == "" {
		account = "serviceAccount"
	}
	// Every namespace gets a default account.
	if textAt(c.root, spec.Child(account)) != "default" {
		c.add(spec, account, Reference{Kind: "ServiceAccount", Namespace: namespace})
	}
	c.add(spec, "priorityClassName", Reference{Group: "scheduling.k8s.io", Kind: "PriorityClass"})
	c.add(spec, "runtimeClassName", Reference{Group: "node.k8s.io", Kind: "RuntimeClass"})
	c.add(spec, "volumes.*.ephemeral.volumeClaimTemplate.spec.storageClassName", storageClass)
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
