package parity

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fields"
)

// chance matches what a server or a clock picks: addresses, node ports, UIDs and times.
var chance = regexp.MustCompile(`\b10\.\d+\.\d+\.\d+\b|nodePort: \d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
	`|\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)|(created|modified)At: "\d+"`)

// shown returns the changes that --diff covers.
func shown(outcome *Outcome, command Command) (changes []*change) {
	for key, each := range outcome.changes {
		object := each.written
		if object == nil {
			object = each.before
		}
		isOwnNamespace := command.createNamespace && key.Resource == namespaces.GroupResource() &&
			key.Name == command.Namespace
		if !isOwnNamespace && !isHook(object) && !isRecord(object) {
			changes = append(changes, each)
		}
	}
	return changes
}

func isRecord(object *unstructured.Unstructured) bool {
	return object != nil && strings.HasPrefix(object.GetName(), "sh.helm.release.v1.")
}

// compareDiffs takes the objects in any order.
func compareDiffs(changes []*change, reported string) string {
	var made strings.Builder
	for _, each := range changes {
		made.WriteString(fields.Diff(each.before, each.after))
	}
	lines := func(diff string) []string {
		objects := strings.Split("\n"+strings.TrimSuffix(chance.ReplaceAllString(diff, "*"), "\n"), "\n--- ")
		slices.Sort(objects)
		return strings.Split(strings.Join(objects, "\n--- "), "\n")
	}
	return cmp.Diff(lines(made.String()), lines(reported))
}

// compareStored covers all that either wrote, with its field managers.
func compareStored(helm, rendered *Outcome) (string, error) {
	want, err := describe(helm)
	if err != nil {
		return "", err
	}
	got, err := describe(rendered)
	return cmp.Diff(want, got), err
}

func describe(outcome *Outcome) (map[string][]string, error) {
	described := map[string][]string{}
	for key, each := range outcome.changes {
		state := map[string]any{"existed": each.before != nil, "exists": each.after != nil}
		if each.written != nil {
			object := each.written.DeepCopy()
			object.SetResourceVersion("")
			object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool {
				return m.Subresource == "status"
			}))
			delete(object.Object, "status")
			if err := decodeRecord(object); err != nil {
				return nil, fmt.Errorf("decoding %s: %w", key.Name, err)
			}
			state["object"] = object.Object
		}
		text, err := yaml.Marshal(state)
		if err != nil {
			return nil, err
		}
		described[fmt.Sprint(key)] = strings.Split(chance.ReplaceAllString(string(text), "*"), "\n")
	}
	return described, nil
}

// decodeRecord puts the release in place of its packed form, if the object is a record.
func decodeRecord(object *unstructured.Unstructured) error {
	if !isRecord(object) {
		return nil
	}
	packed, _, _ := unstructured.NestedString(object.Object, "data", "release")
	var reader io.Reader = bytes.NewBufferString(packed)
	if object.GetKind() == "Secret" {
		reader = base64.NewDecoder(base64.StdEncoding, reader)
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, reader))
	if err != nil {
		return err
	}
	var release map[string]any
	err = json.NewDecoder(reader).Decode(&release)
	object.Object["data"] = release
	return err
}
