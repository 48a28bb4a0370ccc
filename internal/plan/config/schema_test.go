package config

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

const schemaPath = "../../../chartcheck.schema.json"

type schemaNode struct {
	Properties  map[string]schemaNode
	Definitions map[string]schemaNode
	Pattern     string
}

func readSchema(t *testing.T) schemaNode {
	content, err := os.ReadFile(schemaPath)
	must(t, err)
	var schema schemaNode
	must(t, json.Unmarshal(content, &schema))
	return schema
}

// The documented example sets every field, so these tests tie the loader to the schema as well.
func TestSchemaHasTheFieldsOfTheStructs(t *testing.T) {
	schema := readSchema(t)
	// The version is checked and not kept; the path is not in the file.
	delete(schema.Properties, "version")
	schema.Properties["path"] = schemaNode{}
	release := schema.Definitions["release"]
	release.Properties["path"], release.Properties["lines"] = schemaNode{}, schemaNode{}
	for structType, node := range map[reflect.Type]schemaNode{
		reflect.TypeFor[Config]():  schema,
		reflect.TypeFor[Target]():  schema.Definitions["target"],
		reflect.TypeFor[Chart]():   schema.Definitions["chart"],
		reflect.TypeFor[Release](): release,
		reflect.TypeFor[Ignore]():  schema.Definitions["ignore"],
	} {
		var fields, keys []string
		for _, field := range reflect.VisibleFields(structType) {
			if field.IsExported() {
				fields = append(fields, strings.ToLower(field.Name))
			}
		}
		for key := range node.Properties {
			keys = append(keys, strings.ToLower(key))
			if key != "lines" && !strings.Contains(documentedExample(t), key+":") {
				t.Errorf("the documented example lacks %s", key)
			}
		}
		slices.Sort(fields)
		if slices.Sort(keys); !slices.Equal(fields, keys) {
			t.Errorf("%s has %v, and its schema %v", structType, fields, keys)
		}
	}
}

func TestSchemaHasTheLoadersPatterns(t *testing.T) {
	definitions := readSchema(t).Definitions
	for got, want := range map[string]string{
		definitions["target"].Properties["kubeVersion"].Pattern: kubeVersionPattern.String(),
		definitions["chart"].Properties["release"].Pattern:      releasePattern.String(),
		definitions["chart"].Properties["namespace"].Pattern:    namespacePattern.String(),
		definitions["ignore"].Properties["object"].Pattern:      objectPattern.String(),
		definitions["ignore"].Properties["release"].Pattern:     releasesPattern.String(),
	} {
		if got != want {
			t.Errorf("the schema has %s, and the loader %s", got, want)
		}
	}
}

func TestSchemaJudgesLikeTheLoader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	must(t, err)
	validate := func(content string) error {
		converted, err := yaml.YAMLToJSON([]byte(content))
		must(t, err)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(converted))
		must(t, err)
		return schema.Validate(document)
	}
	for _, content := range []string{documentedExample(t), "", "helm: 4\ntargets:\ncharts: {path: a, values: b}"} {
		if err := validate(content); err != nil {
			t.Errorf("%q: %v", content, err)
		}
	}
	for content := range mistakes() {
		if validate(content) == nil {
			t.Errorf("the schema accepts %q", content)
		}
	}
}
