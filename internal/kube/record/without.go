package record

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

var sourceComment = regexp.MustCompile(`(?m)^# Source: [^\r\n]+`)

// rawFields keep what this package does not know of a release or a hook.
type rawFields map[string]json.RawMessage

// A filter says whether to drop an object.
type filter func(*unstructured.Unstructured) bool

// Without returns a copy of the record with the chosen objects gone from its manifest and hooks.
// A hook that is left with no object goes too. All else stays as it is.
func Without(
	record *unstructured.Unstructured, drop func(*unstructured.Unstructured) bool,
) (*unstructured.Unstructured, error) {
	content, err := Unpack(record)
	if err == nil {
		content, err = filter(drop).release(content)
	}
	if err != nil {
		return nil, damaged(record, err)
	}
	return pack(record, content)
}

func (drop filter) release(content []byte) ([]byte, error) {
	var release rawFields
	if err := json.Unmarshal(content, &release); err != nil {
		return nil, err
	}
	if _, err := drop.edit(release); err != nil {
		return nil, err
	}
	if raw, found := release["hooks"]; found {
		var hooks []rawFields
		if err := json.Unmarshal(raw, &hooks); err != nil {
			return nil, err
		}
		kept := hooks[:0]
		for _, hook := range hooks {
			emptied, err := drop.edit(hook)
			if err != nil {
				return nil, err
			}
			if !emptied {
				kept = append(kept, hook)
			}
		}
		var err error
		if release["hooks"], err = json.Marshal(kept); err != nil {
			return nil, err
		}
	}
	return json.Marshal(release)
}

// edit filters the manifest of a release or a hook, and says whether it took the last object.
func (drop filter) edit(fields rawFields) (emptied bool, err error) {
	raw, found := fields["manifest"]
	if !found {
		return false, nil
	}
	var before string
	if err := json.Unmarshal(raw, &before); err != nil {
		return false, err
	}
	after, err := drop.manifest(before)
	if err != nil || after == before {
		return false, err
	}
	fields["manifest"], err = json.Marshal(after)
	return len(yamldoc.Objects(after)) == 0, err
}

func (drop filter) manifest(manifest string) (string, error) {
	var kept strings.Builder
	for _, part := range yamldoc.Parts(manifest) {
		fields := part.Fields()
		count := len(yamldoc.Flatten(fields))
		switch {
		case count > 0 && drop.prune(fields):
		case len(yamldoc.Flatten(fields)) == count:
			kept.WriteString(part.Separator + part.Body)
		default:
			shorterList, err := yaml.Marshal(fields)
			if err != nil {
				return "", err
			}
			kept.WriteString("---\n")
			if source := sourceComment.FindString(part.Body); source != "" {
				kept.WriteString(source + "\n")
			}
			kept.Write(shorterList)
		}
	}
	return kept.String(), nil
}

// prune takes the dropped items out of a List, and says whether the whole of fields is to go.
func (drop filter) prune(fields map[string]any) bool {
	items, isList := fields["items"].([]any)
	if !isList {
		return slices.ContainsFunc(yamldoc.Flatten(fields), drop)
	}
	items = slices.DeleteFunc(items, func(item any) bool {
		itemFields, _ := item.(map[string]any)
		return drop.prune(itemFields)
	})
	fields["items"] = items
	return len(items) == 0
}
