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
	"github.com/chartcheck/chartcheck/sandbox"
)

// chance matches what a server or a clock picks: addresses, node ports, UIDs and times.
var chance = regexp.MustCompile(`\b10\.\d+\.\d+\.\d+\b|nodePort: \d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
	`|\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)|(created|modified)At: "\d+"`)

// shown returns the changes that --diff covers.
func shown(outcome *Outcome, command Command) []change {
	return slices.DeleteFunc(slices.Clone(outcome.changes), func(c change) bool {
		object := c.after
		if object == nil {
			object = c.before
		}
		ownNamespace := sandbox.Key{Resource: namespaces.GroupResource(), Name: command.Namespace}
		return command.createNamespace && c.key == ownNamespace || isHook(object) || isRecord(object)
	})
}

func isRecord(object *unstructured.Unstructured) bool {
	return strings.HasPrefix(object.GetName(), "sh.helm.release.v1.")
}

// compareDiffs takes the objects in any order.
func compareDiffs(changes []change, reported string) string {
	var made strings.Builder
	for _, each := range changes {
		made.WriteString(fields.Diff(each.before, each.after, strings.Clone))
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

// describe gives the last state of each object, even of one that was then deleted, as hooks are.
func describe(outcome *Outcome) (map[string][]string, error) {
	described := map[string][]string{}
	for _, each := range outcome.changes {
		name := fmt.Sprint(each.key)
		if each.after == nil {
			described[name] = append(described[name], "(deleted)")
			continue
		}
		object := each.after.DeepCopy()
		object.SetResourceVersion("")
		object.SetManagedFields(managers(object))
		delete(object.Object, "status")
		if err := decodeRecord(object); err != nil {
			return nil, fmt.Errorf("decoding %s: %w", each.key.Name, err)
		}
		text, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		described[name] = strings.Split(chance.ReplaceAllString(string(text), "*"), "\n")
	}
	return described, nil
}

// managers leaves out those of the status, and undoes the server's order by time.
func managers(object metav1.Object) []metav1.ManagedFieldsEntry {
	entries := slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status"
	})
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return strings.Compare(a.Manager+string(a.Operation), b.Manager+string(b.Operation))
	})
	return entries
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
