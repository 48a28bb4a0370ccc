package yamldoc

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A Part is a document with the separator before it. Joined, a stream's parts give it back.
type Part struct{ Separator, Body string }

// Parts cuts a stream where Helm does, at any line that begins with three dashes. Helm's own splitter
// loses the bytes between documents.
func Parts(stream string) []Part {
	var parts []Part
	start, body, offset := 0, 0, 0
	for line := range strings.Lines(stream) {
		if rest, found := strings.CutPrefix(line, "---"); found {
			parts = append(parts, Part{stream[start:body], stream[body:offset]})
			start, body = offset, offset+len(line)-len(strings.TrimLeft(rest, " \t"))
		}
		offset += len(line)
	}
	return append(parts, Part{stream[start:body], stream[body:]})
}

// Split returns where the documents of a stream are, without the blank ones.
func Split(stream string) []Span {
	var documents []Span
	end := 0
	for _, part := range Parts(stream) {
		end += len(part.Separator) + len(part.Body)
		if strings.TrimSpace(part.Body) != "" {
			documents = append(documents, Span{end - len(part.Body), end})
		}
	}
	return documents
}

// Objects returns a stream's objects in order, with Lists flattened. It skips what is empty or does not parse.
func Objects(stream string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, part := range Parts(stream) {
		objects = append(objects, Flatten(part.Fields())...)
	}
	return objects
}

// Fields decodes the document. It returns nil unless that is a map.
func (p Part) Fields() map[string]any {
	var fields map[string]any
	if yaml.Unmarshal([]byte(p.Body), &fields) != nil {
		return nil
	}
	return fields
}

// Flatten returns the items of a List, or else the object itself. What has no kind is left out.
func Flatten(fields map[string]any) []*unstructured.Unstructured {
	items, isList := fields["items"].([]any)
	if object := (&unstructured.Unstructured{Object: fields}); !isList && object.GetKind() != "" {
		return []*unstructured.Unstructured{object}
	}
	var objects []*unstructured.Unstructured
	for _, item := range items {
		itemFields, _ := item.(map[string]any)
		objects = append(objects, Flatten(itemFields)...)
	}
	return objects
}
