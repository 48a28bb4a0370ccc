package fieldpath

import (
	"encoding/json"
	"slices"
	"testing"
)

const object = `{
	"labels": {"example.com/tier": "web", "example": {"other": 1}, "0": "zero"},
	"ports": [{"name": "http", "port": 80}, {"name": "a]b", "port": 1000000}, {"name": "q\"r"}]}`

func decode(t *testing.T, text string) any {
	t.Helper()
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		t.Skip(err)
	}
	return root
}

func TestResolve(t *testing.T) {
	for field, want := range map[string]Path{
		"labels.example.com/tier":            Keys("labels", "example.com/tier"),
		"labels[example.com/tier]":           Keys("labels", "example.com/tier"),
		"labels.example.other":               Keys("labels", "example", "other"),
		"labels[0]":                          Keys("labels", "0"),
		".ports[1].name":                     Keys("ports").Item(1).Child("name"),
		`ports[port=80,protocol="TCP"].name`: Keys("ports").Item(0).Child("name"),
		`ports[port=1000000]`:                Keys("ports").Item(1),
		`ports[name="a]b"].port`:             Keys("ports").Item(1).Child("port"),
		`ports[name="q\"r"]`:                 Keys("ports").Item(2),
		"spec.missing[2].deep":               Keys("spec", "missing").Item(2).Child("deep"),
	} {
		if got := Resolve(decode(t, object), field); !slices.Equal(got, want) {
			t.Errorf("Resolve(%s) = %#v, want %#v", field, got, want)
		}
	}
}

func TestRemoveKeepsLaterIndexes(t *testing.T) {
	root := decode(t, object)
	if !Keys("ports").Item(0).Remove(root) || Keys("none").Remove(root) {
		t.Error("Remove must report whether the path exists")
	}
	if name, _ := Keys("ports").Item(1).Child("name").Get(root); name != "a]b" {
		t.Errorf("the second item is now %v", name)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(object, `ports[name="http"].port`)
	f.Add(object, "labels..[[x")
	f.Fuzz(func(t *testing.T, text, field string) {
		root := decode(t, text)
		path := Resolve(root, field)
		if _, found := path.Get(root); len(path) > 0 && path.Remove(root) != found {
			t.Errorf("Get and Remove disagree on %s", path)
		}
	})
}
