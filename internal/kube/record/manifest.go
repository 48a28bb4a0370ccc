package record

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Helm's own splitter is not used because it loses the bytes between documents, which Without keeps.
var (
	separator     = regexp.MustCompile(`(?m)^---[ \t]*`)
	sourceComment = regexp.MustCompile(`(?m)^# Source: (.+?)\r?$`)
)

// Document is an object of a manifest.
type Document struct {
	// Text is the YAML document; the items of a List share one.
	// Template is the path in its "# Source:" comment, which hooks lack.
	Text, Template string
	Object         *unstructured.Unstructured
}

// Documents returns a manifest's objects in order. It skips what is empty or does not parse.
func Documents(manifest string) []Document {
	var documents []Document
	for _, part := range split(manifest) {
		for _, object := range flatten(parse(part.body)) {
			documents = append(documents, Document{Text: strings.TrimSpace(part.body), Template: part.template(), Object: object})
		}
	}
	return documents
}

// A part is a document with the separator before it. Joined, a manifest's parts give it back.
type part struct{ separator, body string }

func split(manifest string) []part {
	separators := append([]string{""}, separator.FindAllString(manifest, -1)...)
	var parts []part
	for i, body := range separator.Split(manifest, -1) {
		parts = append(parts, part{separators[i], body})
	}
	return parts
}

func (p part) template() string {
	if match := sourceComment.FindStringSubmatch(p.body); match != nil {
		return match[1]
	}
	return ""
}

func parse(text string) map[string]any {
	var fields map[string]any
	if yaml.Unmarshal([]byte(text), &fields) != nil {
		return nil
	}
	return fields
}

func flatten(fields map[string]any) []*unstructured.Unstructured {
	items, isList := fields["items"].([]any)
	if !isList {
		if object := (&unstructured.Unstructured{Object: fields}); object.GetKind() != "" {
			return []*unstructured.Unstructured{object}
		}
		return nil
	}
	var objects []*unstructured.Unstructured
	for _, item := range items {
		itemFields, _ := item.(map[string]any)
		objects = append(objects, flatten(itemFields)...)
	}
	return objects
}
