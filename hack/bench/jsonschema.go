package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const referencePrefix = "#/components/schemas/"

// openAPI is a v3 document, or with Ref a JSON schema that holds part of one.
type openAPI[Schema any] struct {
	Ref        string `json:"$ref"`
	Components struct {
		Schemas map[string]Schema `json:"schemas"`
	} `json:"components"`
}

// jsonSchemaOf cuts one kind, and all that it refers to, out of an OpenAPI v3 document.
// It is nil if the kind is not there.
func jsonSchemaOf(document []byte, kind schema.GroupVersionKind) ([]byte, error) {
	var whole openAPI[any]
	var index openAPI[struct {
		Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	}]
	if err := errors.Join(json.Unmarshal(document, &whole), json.Unmarshal(document, &index)); err != nil {
		return nil, err
	}
	for name, definition := range index.Components.Schemas {
		if slices.Contains(definition.Kinds, kind) {
			cut := schemaCut{all: whole.Components.Schemas, used: map[string]any{}}
			cut.use(name)
			whole.Ref, whole.Components.Schemas = referencePrefix+name, cut.used
			return json.Marshal(whole)
		}
	}
	return nil, nil
}

type schemaCut struct{ all, used map[string]any }

func (c schemaCut) use(name string) {
	if _, seen := c.used[name]; !seen {
		c.used[name] = c.all[name]
		c.visit(c.all[name])
	}
}

// visit follows references, and allows null everywhere, as the server does.
func (c schemaCut) visit(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			c.visit(item)
		}
	case map[string]any:
		for _, value := range node {
			c.visit(value)
		}
		if reference, is := node["$ref"].(string); is {
			c.use(strings.TrimPrefix(reference, referencePrefix))
		}
		if name, is := node["type"].(string); is {
			node["type"] = []string{name, "null"}
		}
	}
}
