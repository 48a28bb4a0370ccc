package target

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// field follows a dotted path, stepping through lists.
func field(root *props, path string) props {
	node := *root
	for name := range strings.SplitSeq(path, ".") {
		if node = node.Properties[name]; node.Items != nil {
			node = *node.Items.Schema
		}
	}
	return node
}

func isFreeForm(node props) bool {
	return node.XPreserveUnknownFields != nil && *node.XPreserveUnknownFields
}

// awaitSchema waits out the moment after its start in which a server has not published a kind.
func awaitSchema(t *testing.T, p *proxy, kind schema.GroupVersionKind) *props {
	t.Helper()
	for tries := 0; ; tries++ {
		found, err := p.open(t, "").Schema(t.Context(), kind)
		if !errors.Is(err, ErrUnreadable) || tries == 200 {
			must(t, err)
			return found
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func onBothOpenAPIs(t *testing.T, p *proxy, test func(t *testing.T, v2 bool)) {
	t.Run("v3", func(t *testing.T) { test(t, false) })
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/openapi/v3") && answer(w, http.StatusNotFound)
	})
	t.Run("v2", func(t *testing.T) { test(t, true) })
}

func checkDeploymentSchema(t *testing.T, deployment *props) {
	t.Helper()
	if field(deployment, "spec.template.spec.containers.image").Type != "string" ||
		field(deployment, "metadata.labels").AdditionalProperties == nil ||
		!field(deployment, "spec.strategy.rollingUpdate.maxSurge").XIntOrString ||
		isFreeForm(field(deployment, "spec")) ||
		!isFreeForm(field(deployment, "metadata.managedFields.fieldsV1")) {
		t.Errorf("a Deployment's schema is %.2000v", deployment)
	}
}

func testBuiltInSchemas(t *testing.T, p *proxy) {
	onBothOpenAPIs(t, p, func(t *testing.T, _ bool) {
		checkDeploymentSchema(t, awaitSchema(t, p, appsv1.SchemeGroupVersion.WithKind("Deployment")))
		crd := awaitSchema(t, p, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		for _, recursiveOrFree := range []string{"not", "default", "items"} {
			if node := field(crd, "spec.versions.schema.openAPIV3Schema."+recursiveOrFree); !isFreeForm(node) {
				t.Errorf("%s is %v", recursiveOrFree, node)
			}
		}
		_, err := p.open(t, "").Schema(t.Context(), appsv1.SchemeGroupVersion.WithKind("Absent"))
		if !errors.Is(err, ErrUnreadable) {
			t.Errorf("an unknown kind gives %v", err)
		}
	})
}

func testCustomSchemas(t *testing.T, p *proxy) {
	onBothOpenAPIs(t, p, func(t *testing.T, v2 bool) {
		widget := awaitSchema(t, p, widgetKind)
		var internal apiextensions.JSONSchemaProps
		must(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(widget, &internal, nil))
		parsed, err := structural.NewStructural(&internal)
		must(t, err)
		must(t, structural.ValidateStructural(nil, parsed).ToAggregate())
		text, err := json.Marshal(widget)
		must(t, err)
		spec := field(widget, "spec")
		_, keptField := spec.Properties["description"]
		// OpenAPI v2 as a server publishes it has no defaults.
		if strings.Contains(string(text), "prose") || !keptField || len(spec.Required) != 1 ||
			len(spec.XValidations) != 1 ||
			!v2 && spec.Properties["size"].Default == nil || len(field(widget, "metadata").Properties) > 0 {
			t.Errorf("got %s", text)
		}
	})
}
