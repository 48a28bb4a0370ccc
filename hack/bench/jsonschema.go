package main

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const referencePrefix = "#/components/schemas/"

type components[Schema any] struct {
	Schemas map[string]Schema `json:"schemas"`
}

// jsonSchemaOf cuts one kind, and all that it refers to, out of an OpenAPI v3 document.
// It is nil if the kind is not there.
func jsonSchemaOf(document []byte, kind schema.GroupVersionKind) ([]byte, error) {
	var index struct {
		Components components[struct {
			Kinds []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}]
	}
	if err := json.Unmarshal(document, &index); err != nil {
		return nil, err
	}
	for name, definition := range index.Components.Schemas {
		if !slices.Contains(definition.Kinds, kind) {
			continue
		}
		var whole struct{ Components components[any] }
		if err := json.Unmarshal(document, &whole); err != nil {
			return nil, err
		}
		cut := schemaCut{all: whole.Components.Schemas, used: map[string]any{}}
		cut.use(name)
		return json.Marshal(struct {
			Ref        string          `json:"$ref"`
			Components components[any] `json:"components"`
		}{referencePrefix + name, components[any]{cut.used}})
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
