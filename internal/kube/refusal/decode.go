package refusal

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

var (
	// undecodable matches what precedes a decoder's error, on create and on server-side apply.
	undecodable = regexp.MustCompile(`cannot be handled as a \w+: |the object provided is unrecognized \(.*?\): |` +
		`failed to convert new object(?: \(.*?\))? to proper version: ` +
		`(?:unable to convert unstructured object to .*?: )?`)
	unknownField = regexp.MustCompile(`unknown field ("(?:[^"\\]|\\.)*")`)
	// quotedInput matches where a decoder starts to quote the object.
	quotedInput = regexp.MustCompile(`(?s)(?:, error found in #|,? got &?(?:\{|map\[|value\.)).*`)
)

func readUndecodable(text string, object *unstructured.Unstructured) []Fault {
	faults := wrongTypes(object)
	for _, match := range unknownField.FindAllStringSubmatch(text, -1) {
		path := fieldpath.Resolve(object.Object, unquote(match[1]))
		faults = append(faults, newFault(UnknownField, path, "unknown field").masking())
	}
	if len(faults) == 0 {
		return []Fault{unreadable(text)}
	}
	return faults
}

// wrongTypes asks the Go type, since a decoder stops at its first error and names no list index.
func wrongTypes(object *unstructured.Unstructured) (faults []Fault) {
	for _, mistype := range fields.Mistyped(object) {
		faults = append(faults, sentenceFault(mistype.Path, mistype.Problem).masking())
	}
	return faults
}

func unreadable(text string) Fault {
	return newFault(Invalid, nil, quotedInput.ReplaceAllString(text, "")).masking()
}

// UnknownFields parts the server's warnings about unknown fields from its other warnings.
func UnknownFields(warnings []string, object *unstructured.Unstructured) (paths []fieldpath.Path, others []string) {
	content := cmp.Or(object, &unstructured.Unstructured{}).Object
	for _, warning := range warnings {
		if match := unknownField.FindStringSubmatch(warning); match != nil && match[0] == warning {
			paths = append(paths, fieldpath.Resolve(content, unquote(match[1])))
		} else {
			others = append(others, warning)
		}
	}
	return paths, others
}

func unquote(text string) string {
	if plain, err := strconv.Unquote(text); err == nil {
		return plain
	}
	return text
}

var typeNames = map[string]string{
	"integer": "an integer", "int32": "an integer", "int64": "an integer",
	"number": "a number", "numeric": "a number", "float": "a number", "float64": "a number", "double": "a number",
	"array": "a list", "list": "a list", "object": "an object", "map": "an object",
	"string": "a string", "boolean": "a boolean", "null": "null", "any scalar": "a string, a number or a boolean",
}

// typeName gives the plain name for a type of OpenAPI or of server-side apply, or "" for any other word.
func typeName(name string) string {
	if first, rest, isUnion := strings.Cut(name, ","); isUnion {
		return typeName(first) + " or " + typeName(rest)
	}
	return typeNames[name]
}

func hasType(value any, name string) bool {
	_, isDecimal := value.(float64)
	return fields.TypeName(value) == typeName(name) || isDecimal && name == "number"
}
