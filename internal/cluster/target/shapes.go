package target

import (
	"crypto/sha256"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// deepestShape is far more nesting than any API has.
const deepestShape = 200

// shapes hold the fields and types of schemas, with each distinct object written once.
//
// A type is "[]T" for a list, "{}T" for a map, "#ID" for the object with that key here, "any" for
// free-form content, "int-or-string", or an OpenAPI type, which is empty where several will do.
type shapes map[string]map[string]string

// add returns the schema's type.
func (s shapes) add(schema *props) string {
	switch {
	case schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields:
		return "any"
	case schema.XIntOrString:
		return "int-or-string"
	case crd.Items(schema) != nil:
		return "[]" + s.add(schema.Items.Schema)
	case crd.Values(schema) != nil:
		return "{}" + s.add(schema.AdditionalProperties.Schema)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Allows:
		return "{}any"
	case len(schema.Properties) == 0:
		return schema.Type
	}
	fields := map[string]string{}
	for name, property := range schema.Properties {
		fields[name] = s.add(&property)
	}
	// fmt prints a map in the order of its keys.
	id := fmt.Sprintf("#%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", fields)))
	s[id] = fields
	return id
}

// expand turns a type back into a schema. Objects are shared through expanded.
func (s shapes) expand(text string, expanded map[string]*props, depth int) (*props, error) {
	switch {
	case depth > deepestShape:
		return nil, fmt.Errorf("shape %.20s is nested without end", text)
	case text == "any":
		return &props{XPreserveUnknownFields: new(true)}, nil
	case text == "int-or-string":
		return &props{XIntOrString: true}, nil
	case strings.HasPrefix(text, "[]"):
		item, err := s.expand(text[2:], expanded, depth+1)
		return &props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: item}}, err
	case strings.HasPrefix(text, "{}"):
		value, err := s.expand(text[2:], expanded, depth+1)
		values := &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: value}
		return &props{Type: "object", AdditionalProperties: values}, err
	case !strings.HasPrefix(text, "#"):
		return &props{Type: text}, nil
	case expanded[text] != nil:
		return expanded[text], nil
	case s[text] == nil:
		return nil, fmt.Errorf("shape %.20s is missing", text)
	}
	object := &props{Type: "object", Properties: map[string]props{}}
	for name, fieldType := range s[text] {
		field, err := s.expand(fieldType, expanded, depth+1)
		if err != nil {
			return nil, err
		}
		object.Properties[name] = *field
	}
	expanded[text] = object
	return object, nil
}
