package target

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// decisiveAnnotations are those that Helm or kube-apiserver reads of a stored object.
func decisiveAnnotations() []string {
	return []string{
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "helm.sh/resource-policy",
		"storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class",
		"ingressclass.kubernetes.io/is-default-class", "kubernetes.io/enforce-mountable-secrets",
		"api-approved.kubernetes.io",
	}
}

// annotationName matches what may name an annotation in CEL, wholly or in part: a string, or a field.
var annotationName = regexp.MustCompile(`['"]([\w./-]{4,})['"]|\bannotations\.\??(\w+)`)

// namedInExpressions returns what the policies and webhooks that read annotations may call them.
func (h *haul) namedInExpressions() (names []string) {
	for _, resource := range decisive() {
		if resource.Group != admissionv1.GroupName {
			continue
		}
		for _, object := range h.held(resource) {
			var expressions string
			fieldpath.Walk(object.Object, func(at fieldpath.Path, value any) bool {
				if text, isText := value.(string); isText && at[len(at)-1].Key == "expression" {
					expressions += text + "\n"
				}
				return true
			})
			if !strings.Contains(expressions, "annotations") {
				continue
			}
			for _, match := range annotationName.FindAllStringSubmatch(expressions, -1) {
				names = append(names, match[1]+match[2])
			}
		}
	}
	return names
}

// dropAnnotations leaves only those that can change a verdict, as others may hold credentials. What
// was asked for by name stays whole.
func (c *capture) dropAnnotations(context.Context) error {
	named := c.haul.namedInExpressions()
	isDecisive := func(key string) bool {
		isNamed := func(name string) bool { return strings.HasPrefix(key, name) || strings.HasSuffix(key, name) }
		return slices.Contains(decisiveAnnotations(), key) ||
			key != corev1.LastAppliedConfigAnnotation && slices.ContainsFunc(named, isNamed)
	}
	for resource, held := range c.haul.resources {
		for _, object := range held.objects {
			isAskedFor := slices.Contains(c.included, resource) &&
				(c.options.Namespace == "" || cmp.Or(object.GetNamespace(), c.options.Namespace) == c.options.Namespace)
			if !isAskedFor {
				keepAnnotations(object, isDecisive)
			}
		}
	}
	return nil
}

// keepAnnotations also disowns the others, or server-side apply would see a conflict in adding them.
func keepAnnotations(object *unstructured.Unstructured, keep func(key string) bool) {
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !keep(key) })
	if object.SetAnnotations(annotations); len(annotations) == 0 {
		object.SetAnnotations(nil)
	}
	managers, found, _ := unstructured.NestedSlice(object.Object, "metadata", "managedFields")
	for _, manager := range managers {
		value, _ := fieldpath.Keys("fieldsV1", "f:metadata", "f:annotations").Get(manager)
		owned, _ := value.(map[string]any)
		maps.DeleteFunc(owned, func(field string, _ any) bool {
			return field != "." && !keep(strings.TrimPrefix(field, "f:"))
		})
	}
	if found {
		object.Object["metadata"].(map[string]any)["managedFields"] = managers
	}
}
