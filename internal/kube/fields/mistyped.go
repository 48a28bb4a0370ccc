package fields

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Mistype is a value that its field's Go type cannot hold.
type Mistype struct {
	Path fieldpath.Path
	// Problem follows the field's name: "must be an integer, not a string". It never quotes the value.
	Problem string
}

// Mistyped finds every value that stops a built-in object from being decoded. Of a custom
// resource it knows the metadata alone.
func Mistyped(object *unstructured.Unstructured) []Mistype {
	return mistyped(nil, object.Object, shapeOf(object, nil))
}

func mistyped(path fieldpath.Path, value any, s shape) (found []Mistype) {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		if s.resource || s.kind() == reflect.Struct || s.kind() == reflect.Map {
			child := s.children()
			for _, key := range sortedKeys(value) {
				found = append(found, mistyped(path.Child(key), value[key], child(key))...)
			}
			return found
		}
	case []any:
		if s.isList() {
			for i, item := range value {
				found = append(found, mistyped(path.Item(i), item, s.item())...)
			}
			return found
		}
	}
	if s.goType == nil {
		return nil
	}
	if _, err := decode(value, s.goType); err == nil {
		return nil
	}
	return []Mistype{{Path: path, Problem: "must be " + expectation(value, s)}}
}

func decode(value any, goType reflect.Type) (any, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoded := reflect.New(goType)
	err = json.Unmarshal(data, decoded.Interface())
	return decoded.Elem().Interface(), err
}

// stringFormats names the types that are written as strings of a certain form.
var stringFormats = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity](): "a quantity such as 500m or 1Gi",
	reflect.TypeFor[metav1.Time]():       "a time such as 2006-01-02T15:04:05Z",
	reflect.TypeFor[metav1.MicroTime]():  "a time such as 2006-01-02T15:04:05.000000Z",
	reflect.TypeFor[metav1.Duration]():   "a duration such as 1h30m",
	reflect.TypeFor[[]byte]():            "base64 text",
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "a boolean", reflect.Slice: "a list",
	reflect.Struct: "an object", reflect.Map: "an object",
	reflect.Float32: "a number", reflect.Float64: "a number",
	reflect.Int: "an integer", reflect.Int32: "an integer", reflect.Int64: "an integer",
}

func expectation(value any, s shape) string {
	actual, format := TypeName(value), stringFormats[s.plainType()]
	wanted := cmp.Or(format, kindNames[s.kind()], "another type")
	switch isIntOrString := s.plainType() == reflect.TypeFor[intstr.IntOrString](); {
	case actual == "a string" && format != "":
		return format
	case actual == "an integer" && wanted == actual:
		return fmt.Sprintf("an integer that fits in %d bits", s.plainType().Bits())
	case actual == "an integer" && isIntOrString:
		return "an integer that fits in 32 bits"
	case isIntOrString:
		wanted = "an integer or a string"
	}
	return wanted + ", not " + actual
}

// TypeName names the type of a decoded JSON value, with its article: "a list".
func TypeName(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	case float64:
		if value != math.Trunc(value) {
			return "a decimal number"
		}
	}
	return "an integer"
}
