package fields

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// modestQuantity keeps out huge exponents, which take very long to compare.
var modestQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,30}([a-zA-Z]{0,2}|[eE][+-]?[0-9]{1,2})$`)

// sameValue compares two values as wholes, by what they mean.
func sameValue(a, b any, s shape) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	if x, isNumber := number(a); isNumber {
		if y, isNumber := number(b); isNumber {
			return x == y && reflect.TypeOf(a) != reflect.TypeOf(b)
		}
	}
	goType := s.plainType()
	if goType == nil || goType == reflect.TypeFor[resource.Quantity]() {
		x, isQuantity := quantity(a)
		y, bothAre := quantity(b)
		return isQuantity && bothAre && x.Cmp(y) == 0
	}
	if s.kind() != reflect.Invalid {
		return false
	}
	x, errA := decode(a, goType)
	y, errB := decode(b, goType)
	return errA == nil && errB == nil && equality.Semantic.DeepEqual(x, y)
}

func number(value any) (float64, bool) {
	switch value := value.(type) {
	case int:
		return float64(value), true
	case int64:
		return float64(value), true
	case float64:
		return value, true
	}
	return 0, false
}

func quantity(value any) (resource.Quantity, bool) {
	text := fmt.Sprint(value)
	if !modestQuantity.MatchString(text) {
		return resource.Quantity{}, false
	}
	parsed, err := resource.ParseQuantity(text)
	// The server rounds resource lists up to thousandths.
	parsed.RoundUp(resource.Milli)
	return parsed, err == nil
}

// isEmpty reports whether the server may leave the value out.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return item != nil })
	case map[string]any:
		for _, child := range value {
			if !isEmpty(child) {
				return false
			}
		}
		return true
	}
	return reflect.ValueOf(value).IsZero()
}

// asksForDefault reports whether stating a value in a map is the same as leaving it out. A Go
// field that is no pointer cannot tell its zero from nothing.
func asksForDefault(value any, parent, field shape) bool {
	if value == nil {
		return true
	}
	return parent.kind() == reflect.Struct && field.goType != nil &&
		field.goType.Kind() != reflect.Pointer && reflect.ValueOf(value).IsZero()
}
