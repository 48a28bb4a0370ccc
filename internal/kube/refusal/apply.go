package refusal

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

const (
	applyFailed      = "Apply failed with "
	typedPatchFailed = "failed to create typed patch object"
)

var (
	conflictManager = regexp.MustCompile(`conflicts? with ("(?:[^"\\]|\\.)*")(.*?):(?: (\..*))?$`)
	typedPatchStart = regexp.MustCompile(typedPatchFailed + `(?: \(.*?\))?: (?:errors:\n)?`)
	typedProblem    = regexp.MustCompile(`^(?:(\..*?): )??` +
		`(field not declared in schema|expected .*|duplicate entries for key .*|element \d+: .*)$`)
	typedElement = regexp.MustCompile(`^element (\d+): (.*)`)
	typedWanted  = regexp.MustCompile(`^expected (numeric|string|boolean|list|map|any scalar)`)
)

func readConflicts(text string, object *unstructured.Unstructured) (faults []Fault) {
	var quotedManager, how string
	for line := range strings.SplitSeq(text, "\n") {
		field, isField := strings.CutPrefix(line, "- ")
		if match := conflictManager.FindStringSubmatch(line); match != nil && !isField {
			quotedManager, field = match[1], match[3]
			how, _, _ = strings.Cut(match[2], " using ")
		} else if !isField {
			continue
		}
		if field == "" {
			continue
		}
		path := fieldpath.Resolve(object.Object, field)
		fault := newFault(Conflict, path, "conflict with field manager "+quotedManager+how)
		if !slices.ContainsFunc(faults, fault.sameField) {
			faults = append(faults, fault.about(unquote(quotedManager)))
		}
	}
	return faults
}

// readTypedPatch reads server-side apply's complaints about the shape of an object.
func readTypedPatch(text string, object *unstructured.Unstructured) []Fault {
	if start := typedPatchStart.FindStringIndex(text); start != nil {
		text = text[start[1]:]
	}
	// The Go type also knows the formats, and is not misled by repeated list keys.
	faults := wrongTypes(object)
	for line := range strings.SplitSeq(text, "\n") {
		match := typedProblem.FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			continue
		}
		for _, fault := range typedFaults(fieldpath.Resolve(object.Object, match[1]), match[2], object) {
			if !slices.ContainsFunc(faults, fault.sameField) {
				faults = append(faults, fault.masking())
			}
		}
	}
	if len(faults) == 0 {
		return []Fault{unreadable(text)}
	}
	// The server walks maps in no fixed order.
	slices.SortStableFunc(faults, func(a, b Fault) int { return strings.Compare(a.Path.String(), b.Path.String()) })
	return faults
}

func typedFaults(path fieldpath.Path, problem string, object *unstructured.Unstructured) (faults []Fault) {
	if key, isDuplicate := strings.CutPrefix(problem, "duplicate entries for key "); isDuplicate {
		value, _ := path.Get(object.Object)
		items, _ := value.([]any)
		for _, index := range repeats(items, key) {
			faults = append(faults, newFault(Invalid, path.Item(index), problem))
		}
		if len(faults) > 0 {
			return faults
		}
	}
	if match := typedElement.FindStringSubmatch(problem); match != nil {
		if index, err := strconv.Atoi(match[1]); err == nil {
			return []Fault{newFault(Invalid, path.Item(index), match[2])}
		}
	}
	if match := typedWanted.FindStringSubmatch(problem); match != nil {
		return []Fault{wrongTypeFault(path, typeName(match[1]), "", object)}
	}
	if problem == "field not declared in schema" {
		return []Fault{newFault(UnknownField, path, problem)}
	}
	return []Fault{newFault(Invalid, path, problem)}
}

// repeats returns the items after the first that have a key such as [name="web"] or [="web"].
func repeats(items []any, key string) (indexes []int) {
	member, isSet := strings.CutPrefix(strings.TrimSuffix(key, "]"), "[=")
	for i, item := range items {
		path := fieldpath.Resolve([]any{item}, key)
		if isSet && scalarText(item) == unquote(member) || !isSet && len(path) > 0 && path[0].IsIndex {
			indexes = append(indexes, i)
		}
	}
	return indexes[min(1, len(indexes)):]
}

func (f Fault) sameField(other Fault) bool {
	return slices.Equal(f.Path, other.Path)
}
