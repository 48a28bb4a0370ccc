package redact

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestAValueIsHiddenAtEachBase64Offset(t *testing.T) {
	const password = "correct-horse-battery"
	var redactor Redactor
	redactor.Add(password)
	for _, user := range []string{"u:", "us:", "usr:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + password + "@db"))
		left := strings.ReplaceAll(redactor.Text(encoded), Hidden, "")
		if len(encoded)-len(left) < 24 {
			t.Errorf("after %q, %q is left of %q", user, left, encoded)
		}
	}
}

func TestAMisspeltPayloadIsHidden(t *testing.T) {
	got := HideSecrets("apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringdata: {a: pw}\n")
	if want := "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringdata: {a: <hidden>}\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
