package refusal

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// A longer value is left out whole, since part of a secret could not be recognised and hidden later.
const longestShownValue = 120

var (
	causeLabel = regexp.MustCompile(`^(Invalid value|Unsupported value|Required value|Duplicate value|Not found|` +
		`Forbidden|Too long|Too short|Too many|Too few|Internal error)(?:: |$)`)
	// valueStart matches JSON, and the Go syntax that older servers print.
	valueStart = regexp.MustCompile(`^(?:["{\[(]|(?:-?[\d.]+(?:e[+-]?\d+)?|true|false|null)(?::|$)|` +
		`&?[\w.\[\]*]+[{(]|map\[)`)
	inBody       = regexp.MustCompile(`^\S* in body `)
	regexpLesson = regexp.MustCompile(` \((?:e\.g\. .*)?regex used for validation is '.*'\)`)
	wrongType    = regexp.MustCompile(`^must be of type ` +
		`((?:integer|number|string|boolean|array|object|null|int32|int64|float|double|,)+): "(\w*)"$`)
	// fieldInDetail matches the schema errors that name their field only in their text.
	fieldInDetail = regexp.MustCompile(`^"(\S+)" (must (?:not )?validate .*)|^Checked value (must be .*) in (\S+)$`)
	immutable     = regexp.MustCompile(`immutable|may not change once set|cannot change roleRef|pod updates may not|` +
		`updates to .* are forbidden|(?:may|can) ?not be (?:changed|updated|modified)`)
)

// cause is one of the server's field errors, in parts.
type cause struct {
	field, label, value, detail string
	path                        fieldpath.Path
}

func parseCause(from metav1.StatusCause) cause {
	c := cause{field: from.Field, detail: from.Message}
	if match := causeLabel.FindStringSubmatch(c.detail); match != nil {
		c.label, c.detail = match[1], c.detail[len(match[0]):]
	}
	valueless := []string{"", "Required value", "Forbidden", "Too long", "Too short", "Internal error"}
	hasValue := !slices.Contains(valueless, c.label)
	if hasValue && valueStart.MatchString(c.detail) {
		c.value, c.detail = cutValue(c.detail)
	}
	// Further lines hold a diff of Go structs, or an excerpt.
	c.detail, _, _ = strings.Cut(c.detail, "\n")
	c.detail = regexpLesson.ReplaceAllString(inBody.ReplaceAllString(c.detail, ""), "")
	if c.field == "<nil>" || c.field == "[]" {
		c.field = ""
	}
	if match := fieldInDetail.FindStringSubmatch(c.detail); match != nil && c.field == "" {
		c.field, c.value, c.detail = match[1]+match[4], "", match[2]+match[3]
	}
	return c
}

// cutValue cuts at the first ": " that is outside quotes and brackets.
func cutValue(text string) (value, detail string) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch char := text[i]; {
		case char == '"':
			quoted = !quoted
		case quoted && char == '\\':
			i++
		case quoted:
		case char == '{' || char == '[' || char == '(':
			depth++
		case char == '}' || char == ']' || char == ')':
			depth--
		case depth <= 0 && strings.HasPrefix(text[i:], ": "):
			return text[:i], text[i+2:]
		}
	}
	return text, ""
}

func readCauses(from []metav1.StatusCause, object *unstructured.Unstructured) []Fault {
	var causes []cause
	for _, statusCause := range from {
		c := parseCause(statusCause)
		if c.field == "patch" && !has(object, fieldpath.Keys("patch")) {
			return readUndecodable(c.detail, object)
		}
		if c.label == "Internal error" && len(from) == 1 {
			return []Fault{newFault(ServerFault, nil, c.detail)}
		}
		for _, c.path = range locate(c, object) {
			causes = append(causes, c)
		}
	}
	var faults []Fault
	for _, onOneField := range lists.GroupBy(withoutEchoes(causes, object), cause.subject) {
		faults = append(faults, mergeCauses(onOneField, object))
	}
	return faults
}

// subject is the field. Causes that have none are told apart by their texts.
func (c cause) subject() string {
	return cmp.Or(c.path.String(), "\x00"+c.detail)
}

// mergeCauses makes one fault of the causes on one field.
func mergeCauses(causes []cause, object *unstructured.Unstructured) Fault {
	kind, path := Invalid, causes[0].path
	var texts, details []string
	for _, c := range causes {
		if match := wrongType.FindStringSubmatch(c.detail); match != nil {
			return wrongTypeFault(path, widestType(causes), typeName(match[2]), object)
		}
		if immutable.MatchString(c.detail) {
			kind = Immutable
		}
		if slices.Contains(details, c.detail) {
			continue
		}
		if len(texts) > 0 && c.value == causes[0].value && c.detail != "" {
			texts = append(texts, c.detail)
		} else {
			texts = append(texts, c.text(object))
		}
		details = append(details, c.detail)
	}
	return newFault(kind, path, strings.Join(texts, "; "))
}

// widestType names the widest choice, since a field with alternatives has a cause for each.
func widestType(causes []cause) (wanted string) {
	for _, c := range causes {
		if match := wrongType.FindStringSubmatch(c.detail); match != nil && len(typeName(match[1])) > len(wanted) {
			wanted = typeName(match[1])
		}
	}
	return wanted
}

// wrongTypeFault prefers the type of the stated value to the one that the server saw, which may be empty.
func wrongTypeFault(path fieldpath.Path, wanted, actual string, object *unstructured.Unstructured) Fault {
	if value, _ := path.Get(object.Object); value != nil {
		actual = fields.TypeName(value)
	}
	if actual != "" && actual != wanted {
		wanted += ", not " + actual
	}
	return sentenceFault(path, "must be "+wanted)
}

func (c cause) text(object *unstructured.Unstructured) string {
	parts := []string{c.label, c.value, c.detail}
	if !c.showsValue(object) {
		parts[1] = ""
		if c.detail != "" && (c.label == "Invalid value" || c.label == "Forbidden") {
			parts[0] = ""
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (c cause) showsValue(object *unstructured.Unstructured) bool {
	stated, _ := c.path.Get(object.Object)
	plain := unquote(c.value)
	switch {
	case c.value == "", c.value == "null", c.value == `"null"`, len(c.value) > longestShownValue:
		return false
	case slices.Equal(c.path, fieldpath.Keys("metadata", "name")):
		return false
	case object.GetKind() == "Secret" &&
		(strings.HasPrefix(c.field, "data") || strings.HasPrefix(c.field, "stringData")):
		return false
	case typeName(plain) != "" && stated != plain:
		return false // For a CEL rule, older servers give the field's type as its value.
	}
	return plain != c.value || !strings.ContainsAny(c.value, "{[(") || c.label == "Duplicate value"
}

// scalarText prints a scalar as the server does, but without quotes.
func scalarText(value any) string {
	switch value := value.(type) {
	case map[string]any, []any, nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
