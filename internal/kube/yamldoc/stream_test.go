package yamldoc

import (
	"slices"
	"testing"
)

func TestPartsAndSplit(t *testing.T) {
	const stream = "a: |\n  --- x\n--- \t\r\n---b: 1\n------"
	want := []Part{{"", "a: |\n  --- x\n"}, {"--- \t", "\r\n"}, {"---", "b: 1\n"}, {"---", "---"}}
	if got := Parts(stream); !slices.Equal(got, want) {
		t.Errorf("the parts are %q, want %q", got, want)
	}
	var documents []string
	for _, span := range Split(stream) {
		documents = append(documents, span.Of(stream))
	}
	if want := []string{"a: |\n  --- x\n", "b: 1\n", "---"}; !slices.Equal(documents, want) {
		t.Errorf("the documents are %q, want %q", documents, want)
	}
}

func TestObjects(t *testing.T) {
	const stream = `kind: A
---
# only a comment
---
{ not yaml
---
[{kind: NotAMap}]
---
{kind: List, items: [{kind: B}, 1, {no: kind}, {kind: List, items: [{kind: C}]}, {kind: List, items: []}]}
--- {kind: D}`
	kinds := ""
	for _, object := range Objects(stream) {
		kinds += object.GetKind()
	}
	if kinds != "ABCD" {
		t.Errorf("the kinds are %s", kinds)
	}
}
