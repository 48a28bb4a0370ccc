package refusal

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

var (
	templateMetadata = regexp.MustCompile(`(^|\.)template\.(labels|annotations)\b`)
	// hoisted matches what the server moves out of a CRD's versions when all of them agree.
	hoisted = regexp.MustCompile(`^spec\.(subresources|additionalPrinterColumns|selectableFields)`)
)

// locate maps the server's field, which follows its internal types, onto the object as submitted.
// A cause that names a whole map can stand for several keys.
func locate(c cause, object *unstructured.Unstructured) []fieldpath.Path {
	path := fieldpath.Resolve(object.Object, submittedField(c, object))
	value := unquote(c.value)
	stated, found := path.Get(object.Object)

	var paths []fieldpath.Path
	if entries, isMap := stated.(map[string]any); isMap && value != c.value && value != "object" {
		paths = entriesWith(path, entries, value, c.detail)
	} else if !found && value != "" {
		paths = search(path, value, c.detail, object)
	}
	isOwnName := value != "" && value == object.GetName() && strings.HasSuffix(c.field, "abels")
	if isOwnName && (len(paths) == 0 || object.GetKind() == "Job") {
		// The server copies a Job's name into labels.
		paths = append(paths, fieldpath.Keys("metadata", "name"))
	}
	if len(paths) == 0 {
		return []fieldpath.Path{path}
	}
	return paths
}

func submittedField(c cause, object *unstructured.Unstructured) string {
	field := c.field
	states := func(field string) bool { return has(object, fieldpath.Resolve(object.Object, field)) }
	switch object.GetKind() {
	case "Service":
		if (field == "spec.clusterIPs[0]" || field == "spec.clusterIPs") && !states("spec.clusterIPs") {
			return "spec.clusterIP"
		}
	case "ConfigMap":
		if field == "" && states("data") {
			return "data"
		}
	case "Secret":
		if rest, isData := strings.CutPrefix(field, "data"); isData && !states(field) &&
			(states("stringData"+rest) || states("stringData") && !states("data")) {
			return "stringData" + rest
		}
	case "CustomResourceDefinition":
		return definitionField(field)
	}
	if states(field) {
		return field
	}
	return templateMetadata.ReplaceAllString(field, "${1}template.metadata.$2")
}

func definitionField(field string) string {
	if field == "spec.version" {
		return "spec.versions[0].name"
	}
	return strings.NewReplacer(
		"spec.validation.", "spec.versions[0].schema.",
		"spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig",
		"spec.conversion.conversionReviewVersions", "spec.conversion.webhook.conversionReviewVersions",
		".JSONPath", ".jsonPath",
	).Replace(hoisted.ReplaceAllString(field, "spec.versions[0].$1"))
}

// entriesWith finds the entries of a map, such as labels, whose key or value the server quotes.
func entriesWith(path fieldpath.Path, entries map[string]any, value, detail string) (paths []fieldpath.Path) {
	for key, entry := range entries {
		if key == value || value != "" && scalarText(entry) == value {
			paths = append(paths, path.Child(key))
		}
	}
	slices.SortFunc(paths, func(a, b fieldpath.Path) int { return strings.Compare(a.String(), b.String()) })
	// Of equal requests, the text names the one that is meant: "less than or equal to cpu limit".
	for _, candidate := range paths {
		if strings.Contains(detail, " "+candidate[len(path)].Key+" limit") {
			return []fieldpath.Path{candidate}
		}
	}
	return paths
}

// search finds a field that the server names without a list index, by its last key and its value.
func search(path fieldpath.Path, value, detail string, object *unstructured.Unstructured) (paths []fieldpath.Path) {
	known := path
	for len(known) > 0 && !has(object, known) {
		known = known[:len(known)-1]
	}
	start, _ := known.Get(object.Object)
	if _, isList := start.([]any); !isList || path[len(known)].IsIndex {
		return nil
	}
	fieldpath.Walk(start, func(below fieldpath.Path, stated any) bool {
		keys := slices.DeleteFunc(slices.Clone(below), func(step fieldpath.Step) bool { return step.IsIndex })
		hasValue := scalarText(stated) == value || wrongType.MatchString(detail) && hasType(stated, value)
		if slices.Equal(keys, path[len(known):]) && hasValue {
			paths = append(paths, slices.Concat(known, below))
		}
		return true
	})
	return paths
}
