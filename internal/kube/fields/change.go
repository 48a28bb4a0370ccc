package fields

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

// Unset is how Change shows a value that is not there.
const Unset = "unset"

const longestShownValue = 120

// Change finds the first value at or below path that the chart (after) would change in the stored
// object (before), and gives both as short JSON. It passes over what the server merely defaulted,
// and over the mutable fields, which are named relative to path.
func Change(
	before, after *unstructured.Unstructured, path fieldpath.Path, mutable ...string,
) (at fieldpath.Path, old, new string, ok bool) {
	if before == nil || after == nil {
		return nil, "", "", false
	}
	if isSecret(after) && path.HasPrefix(fieldpath.Keys("stringData")) {
		path = append(fieldpath.Keys("data"), path[1:]...)
	}
	storedRoot, statedRoot := authored(before), authored(after)
	stored, _ := path.Get(storedRoot)
	stated, _ := path.Get(statedRoot)

	var search changeSearch
	for _, name := range mutable {
		search.mutable = append(search.mutable, slices.Concat(path, fieldpath.Resolve(stated, name)))
	}
	search.compare(path, stored, stated, shapeOf(after, nil).at(path))
	// What the chart states is surer evidence than what it leaves out.
	changes := append(search.changed, search.removed...)
	if len(changes) == 0 {
		return nil, "", "", false
	}
	at = changes[0]
	conceal := isSecret(after) && !at.HasPrefix(fieldpath.Keys("type")) && !at.HasPrefix(fieldpath.Keys("immutable"))
	return unfoldPath(after, at), show(storedRoot, at, conceal), show(statedRoot, at, conceal), true
}

type changeSearch struct {
	mutable, changed, removed []fieldpath.Path
}

func (c *changeSearch) compare(path fieldpath.Path, stored, stated any, s shape) {
	if slices.ContainsFunc(c.mutable, path.HasPrefix) {
		return
	}
	storedMap, wasMap := stored.(map[string]any)
	statedMap, isMap := stated.(map[string]any)
	storedList, wasList := stored.([]any)
	statedList, isList := stated.([]any)
	switch {
	case wasMap && (isMap || stated == nil):
		c.compareMaps(path, storedMap, statedMap, s)
	case wasList && isList:
		for i, item := range statedList[:min(len(statedList), len(storedList))] {
			c.compare(path.Item(i), storedList[i], item, s.item())
		}
		if len(statedList) > len(storedList) {
			c.changed = append(c.changed, path.Item(len(storedList)))
		} else if len(statedList) < len(storedList) {
			c.removed = append(c.removed, path.Item(len(statedList)))
		}
	case stated == nil:
		// Defaults are scalars, and lists of them.
		if len(storedList) > 0 && Depth(storedList) > 1 {
			c.removed = append(c.removed, path)
		}
	case stored == nil && isEmpty(stated):
	case !sameValue(stored, stated, s):
		c.changed = append(c.changed, path)
	}
}

func (c *changeSearch) compareMaps(path fieldpath.Path, stored, stated map[string]any, s shape) {
	child := s.children()
	for _, key := range sortedKeys(stated) {
		_, existed := stored[key]
		switch {
		case asksForDefault(stated[key], s, child(key)):
		case s.kind() == reflect.Struct && child(key).goType == nil: // The server drops an unknown field.
		case s.kind() == reflect.Map && !existed:
			c.changed = append(c.changed, path.Child(key))
		default:
			c.compare(path.Child(key), stored[key], stated[key], child(key))
		}
	}
	for _, key := range sortedKeys(stored) {
		switch {
		case stated[key] != nil || key == "status" && s.kind() != reflect.Map:
		case s.kind() != reflect.Map:
			c.compare(path.Child(key), stored[key], nil, child(key))
		case !isJobLabel(key):
			c.removed = append(c.removed, path.Child(key))
		}
	}
}

// isJobLabel reports whether the server adds the label to a Job's template and selector.
func isJobLabel(key string) bool {
	key = strings.TrimPrefix(key, "batch.kubernetes.io/")
	return key == "controller-uid" || key == "job-name"
}

// show never cuts a value short, since part of a secret could not be recognised and hidden later.
func show(root map[string]any, path fieldpath.Path, conceal bool) string {
	value, _ := path.Get(root)
	if value == nil {
		return Unset
	}
	if conceal {
		return hidden
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil || text.Len() > longestShownValue {
		return fmt.Sprintf("<%s of %d bytes>", TypeName(value), max(text.Len()-len("\"\"\n"), 0))
	}
	return strings.TrimSpace(text.String())
}
