package target

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

type props = apiextensionsv1.JSONSchemaProps

// openAPIDocument holds a document's definitions unparsed, since a run needs few of them.
type openAPIDocument struct {
	definitions map[string]json.RawMessage
	kinds       map[schema.GroupVersionKind]string
}

func (l *live) Schema(ctx context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.JSONSchemaProps, error) {
	return l.schemas.get(ctx, kind, func() (*props, error) {
		isKind := func(api metav1.APIResource) bool { return api.Kind == kind.Kind }
		if _, served := l.facts.find(kind.GroupVersion(), isKind); !served {
			return nil, noSchema(kind)
		}
		document, err := l.documentFor(ctx, kind.GroupVersion())
		if err != nil {
			return nil, fmt.Errorf("reading the schema of %s: %w", kindKey(kind), err)
		}
		if document == nil || document.kinds[kind] == "" {
			return nil, noSchema(kind)
		}
		resolver := &resolver{definitions: document.definitions, custom: !catalog.IsBuiltIn(kind.Group)}
		resolved := resolver.definition(document.kinds[kind])
		if resolver.err != nil {
			return nil, fmt.Errorf("the schema of %s is %w: %w", kindKey(kind), ErrUnreadable, resolver.err)
		}
		return &resolved, nil
	})
}

// documentFor returns nil if the server publishes nothing for the group version.
func (l *live) documentFor(ctx context.Context, groupVersion schema.GroupVersion) (*openAPIDocument, error) {
	if document, err := l.document(ctx, "/openapi/v3"+groupVersionPath(groupVersion)); document != nil || err != nil {
		return document, err
	}
	if index, err := l.document(ctx, "/openapi/v3"); index != nil || err != nil {
		return nil, err
	}
	return l.document(ctx, "/openapi/v2")
}

func (l *live) document(ctx context.Context, path string) (*openAPIDocument, error) {
	type published struct {
		Definitions map[string]json.RawMessage `json:"definitions"`
		Components  struct {
			Schemas map[string]json.RawMessage `json:"schemas"`
		} `json:"components"`
	}
	return l.openAPI.get(ctx, path, func() (*openAPIDocument, error) {
		answer, err := ask[published](ctx, l.client, call{path: path})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if answer.Definitions != nil {
			return indexDefinitions(answer.Definitions), nil
		}
		return indexDefinitions(answer.Components.Schemas), nil
	})
}

func indexDefinitions(definitions map[string]json.RawMessage) *openAPIDocument {
	document := &openAPIDocument{definitions: definitions, kinds: map[schema.GroupVersionKind]string{}}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		var marks struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		// A definition with a malformed mark is simply no kind's.
		_ = json.Unmarshal(definitions[name], &marks)
		for _, kind := range marks.Kinds {
			document.kinds[schema.GroupVersionKind(kind)] = name
		}
	}
	return document
}

// resolver replaces references with what they name.
type resolver struct {
	definitions map[string]json.RawMessage
	// custom makes a schema that a CRD can have.
	custom bool
	// open are the definitions being resolved.
	open []string
	err  error
}

func (r *resolver) definition(name string) props {
	if r.custom && strings.HasSuffix(name, ".meta.v1.ObjectMeta") {
		return props{Type: "object"}
	}
	raw, found := r.definitions[name]
	if !found || slices.Contains(r.open, name) {
		return props{Type: "object", XPreserveUnknownFields: new(true)}
	}
	var parsed props
	if err := json.Unmarshal(raw, &parsed); err != nil {
		r.err = fmt.Errorf("definition %s: %w", name, err)
	}
	r.open = append(r.open, name)
	resolved := r.resolve(parsed, false)
	r.open = r.open[:len(r.open)-1]
	if resolved.Type == "object" && len(resolved.Properties) == 0 && resolved.AdditionalProperties == nil {
		resolved.XPreserveUnknownFields = new(true)
	}
	return resolved
}

// resolve takes constraint for what is under allOf and its like, where no types are given.
func (r *resolver) resolve(node props, constraint bool) props {
	if len(node.AllOf) == 1 && node.AllOf[0].Ref != nil {
		node.Ref = node.AllOf[0].Ref
	}
	if node.Ref != nil {
		return r.definition(path.Base(*node.Ref))
	}
	node.Description = ""
	for name, property := range node.Properties {
		node.Properties[name] = r.resolve(property, constraint)
	}
	for _, element := range []*props{crd.Items(&node), crd.Values(&node)} {
		if element != nil {
			*element = r.resolve(*element, constraint)
		}
	}
	for _, alternatives := range [][]props{node.AllOf, node.AnyOf, node.OneOf} {
		for i := range alternatives {
			alternatives[i] = r.resolve(alternatives[i], true)
		}
	}
	if node.Format == "int-or-string" && !r.custom {
		return props{XIntOrString: true}
	}
	// OpenAPI v2 also leaves out the type of whatever it cannot express.
	if node.Type == "" && !constraint && !node.XIntOrString && len(node.OneOf) == 0 {
		node.XPreserveUnknownFields = new(true)
	}
	return node
}
