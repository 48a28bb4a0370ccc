package yamldoc

import (
	"testing"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func TestFind(t *testing.T) {
	tests := []struct{ text, field, key, value string }{
		{"\ufeffé: ü # note", "é", "é", "ü"},
		{"a: \"x\u2028y\"\nb: 1", "b", "b", "1"},
		{`"a b": "c\"d" # note`, "a b", `"a b"`, `"c\"d"`},
		{"- a: |\n    x\n\n    y\n  b: 1", "[0].a", "a", "|\n    x\n\n    y"},
		{"a:\n- 1\n-\n  b: 2\n  c: 3", "a[1]", "-", "b: 2"},
		{"a:\nb: 1", "a", "a", ""},
		{"on: 1", "true", "on", "1"},
		{"a: &a {x: 1}\nb: &b {x: 2}\nc: {<<: [*a, *b]}", "c.x", "x", "1"},
		{"a: &a {<<: *a}", "a.x", "a", "&a {<<: *a}"},
	}
	for _, test := range tests {
		doc, err := Parse(test.text)
		if err != nil {
			t.Fatal(err)
		}
		e, _ := doc.Find(fieldpath.Resolve(nil, test.field))
		key, value := e.Key().Of(test.text), e.Value().Of(test.text)
		if key != test.key || value != test.value {
			t.Errorf("%s in %q is %q and %q, want %q and %q", test.field, test.text, key, value, test.key, test.value)
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add("a: &x\n  - b: 'c'\n    d: >\r\n      e\r\nf: *x\n---\n? g\n")
	f.Fuzz(func(t *testing.T, text string) {
		if fault, broken := FindFault(text); broken {
			_ = fault.Line.Of(text)
		}
		for _, span := range append(Split(text), Lines(text)...) {
			_ = span.Trim(text).Of(text)
		}
		doc, err := Parse(text)
		if err != nil {
			return
		}
		fieldpath.Walk(doc.Data(), func(path fieldpath.Path, _ any) bool {
			e, _ := doc.Find(path)
			if e.Start < 0 || e.Start > e.KeyEnd || e.KeyEnd > e.ValueStart ||
				e.ValueStart > e.ValueEnd || e.ValueEnd > len(text) {
				t.Fatalf("%s is at %+v", path, e)
			}
			doc.PathOf(e)
			return true
		})
	})
}
