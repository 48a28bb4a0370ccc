package released_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// report is what -o json prints. TestVerdicts checks that the program prints no other keys.
type report struct {
	Version int              `json:"version"`
	Results []finding.Result `json:"results"`
}

func TestJSONKeys(t *testing.T) {
	var full, hollow report
	fill(reflect.ValueOf(&full).Elem(), true)
	fill(reflect.ValueOf(&hollow).Elem(), false)
	keys := keysOf("", generic(t, full))
	for _, key := range keysOf("", generic(t, hollow)) {
		// A list of plain values is there only because fill gave it an item.
		if !strings.Contains(key, "[] ") {
			keys = append(keys, key+", even when empty")
		}
	}
	recordIfAsked(t, "json-keys.txt", keys)
	wantListed(t, "json-keys.txt", keys)
}

// fill makes every object of a report exist and, with scalars set, every other value too.
func fill(value reflect.Value, scalars bool) {
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, scalars)
		}
	case !value.CanSet():
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), scalars)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), scalars)
	case !scalars:
	case kind == reflect.String:
		value.SetString("text")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(1)
	}
}

func generic(t *testing.T, r report) (decoded any) {
	t.Helper()
	encoded, err := json.Marshal(r)
	must(t, err)
	must(t, json.Unmarshal(encoded, &decoded))
	return decoded
}

// keysOf gives the path and type of each plain value, which imply those of the objects and lists above it.
func keysOf(path string, value any) (keys []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			keys = append(keys, keysOf(path+"."+key, item)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, keysOf(path+"[]", item)...)
		}
	case float64:
		return []string{path + " number"}
	default:
		return []string{fmt.Sprintf("%s %T", path, value)}
	}
	return keys
}
