package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
)

func TestText(t *testing.T) {
	const value = "p\"a<s>s?w>>ord"
	const file = "-----BEGIN KEY-----\nTUlJRXZRSUJBREFOQmdr==\n" +
		"apiVersion: example.com/v1\nenabled: true\npassword: tr0ub4dor\n"
	large := strings.Repeat("a", 1<<20)
	var r redact.Redactor
	r.Add(value, file, large, "short", "abcdefgh", "abcdefghij", "ghijklmn", "hidden")
	for text, want := range map[string]string{
		"a " + value + " b":                                 "a <hidden> b",
		fmt.Sprintf("%q", value):                            `"<hidden>"`,
		`"p\"a\u003cs\u003es?w\u003e\u003eord"`:             `"<hidden>"`,
		fmt.Sprintf("%d", []byte(value)):                    "[<hidden>]",
		base64.StdEncoding.EncodeToString([]byte(value)):    "<hidden>",
		base64.RawURLEncoding.EncodeToString([]byte(value)): "<hidden>",
		"  TUlJRXZRSUJBREFOQmdr== tr0ub4dor":                "  <hidden> <hidden>",
		"abcdefghij abcdefghijklmn":                         "<hidden> <hidden>",
		large + large:                                       "<hidden>",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%.80s: got %.80s, want %s", text, got, want)
		}
	}
	const harmless = "short <hidden> -----BEGIN KEY----- apiVersion: example.com/v1 enabled: true"
	if got := r.Text(harmless); got != harmless {
		t.Errorf("got %s", got)
	}
}

func TestTextThatIsCutOrFolded(t *testing.T) {
	const token, phrase = "q7Zk2Lm9Xv4Bn8Rt1Wc5Hd3Jf6Gs0", "walrus tundra pickle saffron gondola thimble"
	var r redact.Redactor
	r.Add(token, phrase, "production-database")
	for text, want := range map[string]string{
		token[:12] + "...":      "<hidden>...",
		"(" + token[7:22] + ")": "(<hidden>)",
		"a: walrus tundra pickle\n    saffron gondola thimble\nb": "a: <hidden>\nb",
		"'walrus tundra pickle saffron gondola'":                  "'<hidden>'",
		"production is up, walrus":                                "production is up, walrus",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAPasswordInsideAValueIsHiddenAlone(t *testing.T) {
	const password = "walnut/hazel!"
	for _, format := range []string{
		"me:%s@tcp(db:3306)/shop", `Login required user="me" password="%s";`, "host=db password='%s'",
		"db://me:%s@db", `{"token": "%s"}`,
	} {
		var r redact.Redactor
		r.Add(fmt.Sprintf(format, password))
		if got := r.Text("label " + password); got != "label <hidden>" {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func TestAddresses(t *testing.T) {
	var r redact.Redactor
	r.AddAddresses("https://only-a-token@example.com/a", "https://me:not/escaped@example.com", "oci://a/b@sha256:00")
	for text, want := range map[string]string{
		"get https://me:x@example.com/a: 404":            "get https://me:<hidden>@example.com/a: 404",
		"db://me:a/b@db http://db:80/a@b":                "db://me:<hidden>@db http://db:80/a@b",
		"https://example.com/a?ref=main&private_token=x": "https://example.com/a?ref=main&private_token=<hidden>",
		"only-a-token, not/escaped":                      "<hidden>, <hidden>",
		"db://me:$(PASSWORD)@db oci://a/b@sha256:00":     "db://me:$(PASSWORD)@db oci://a/b@sha256:00",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAddSecret(t *testing.T) {
	var r redact.Redactor
	for _, kind := range []string{"Secret", "ConfigMap"} {
		r.AddSecret(&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": kind,
			"data": map[string]any{
				"a": base64.StdEncoding.EncodeToString([]byte(kind + "-1")), "b": kind + "-2", "c": nil,
			},
			"stringData": map[string]any{"d": kind + "-3"},
		}})
	}
	if got := r.Text("Secret-1 Secret-2 Secret-3 ConfigMap-3"); got != "<hidden> <hidden> <hidden> ConfigMap-3" {
		t.Errorf("got %s", got)
	}
}

func TestWriter(t *testing.T) {
	var r redact.Redactor
	r.Add("hunter22")
	var out strings.Builder
	writer := r.Writer(&out)
	for _, part := range []string{"a hun", "ter22\nb hunt", "er22"} {
		if _, err := io.WriteString(writer, part); err != nil {
			t.Fatal(err)
		}
	}
	if out.String() != "a <hidden>\n" {
		t.Errorf("got %q", out.String())
	}
	if err := writer.(io.Closer).Close(); err != nil || out.String() != "a <hidden>\nb <hidden>" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestResult(t *testing.T) {
	const value = "correct-hörse"
	var r redact.Redactor
	r.Add(value)
	result := finding.Result{
		Error: value, Diff: value, Manifest: value, Repairs: &finding.Repairs{Remaining: []string{value}},
		Changes: &finding.Changes{Created: []finding.Object{{Name: value}}},
		Findings: []finding.Finding{{
			Message: value, Detail: value, Hint: value, Field: value, Object: &finding.Object{Name: value},
			Place: finding.Place{
				Source: &finding.Source{
					File: value, Excerpt: value + ": é" + value + "!", Column: 16, EndColumn: 20, RenderedAs: value,
				},
				Rendered: []finding.RenderedLine{{Text: value}},
			},
		}},
	}
	r.Result(&result)
	source := result.Findings[0].Source
	if marked := string([]rune(source.Excerpt)[source.Column-1 : source.EndColumn-1]); marked != "é<hidden>" {
		t.Errorf("the columns mark %q", marked)
	}
	text, err := json.Marshal(result)
	if err != nil || strings.Contains(string(text), value) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestHideSecrets(t *testing.T) {
	const (
		secret = "apiVersion: v1\nkind: Secret\n"
		slip   = "apiVersion: core/v1\nkind: Secret\n"
		others = "---\nkind:   ConfigMap # no Secret\ndata: {a:   b}\n\n" +
			"---\napiVersion: example.com/v1\nkind: Secret\ndata: {a:   b}\n"
	)
	for manifest, want := range map[string]string{
		others: others,
		others + "---\n# Source: a.yaml\n" + secret +
			"data:\n  a: x\nstringData:\n  b: |\n    x\n    x\n" + others: others +
			"---\n# Source: a.yaml\n" + secret + "data:\n  a: <hidden>\nstringData:\n  b: <hidden>\n" + others,
		"kind: List\nitems:\n  - {apiVersion: v1, kind: Secret, data: {a: 1}}\n": "kind: List\nitems:\n" +
			"  - {apiVersion: v1, kind: Secret, data: {a: <hidden>}}\n",
		secret + "x: &x {a: b}\ndata: *x\n":             secret + "x: &anchor1 {a: <hidden>}\ndata: *anchor1\n",
		secret + "data:\n  a: #x\n  b: &x y\n":          secret + "data:\n  a:\n  b: &anchor1 <hidden>\n",
		slip + "data: {a: b}\n":                         slip + "data: {a: <hidden>}\n",
		secret + "data: {a: b}\ndata: {a: c}\n":         secret + "data: {a: <hidden>}\ndata: {a: <hidden>}\n",
		"# Source: a.yaml\n" + secret + "data: {a: b\n": "# Source: a.yaml\n# <hidden>\n",
	} {
		if got := redact.HideSecrets(manifest); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func secretWith(value string) string {
	return "{apiVersion: v1, kind: Secret, stringData: {a: " + value + "}}"
}

func TestAddManifest(t *testing.T) {
	var r redact.Redactor
	r.AddManifest(strings.Join([]string{
		secretWith("at-the-top"),
		"kind: CustomResourceDefinition\nspec: {names: {kind: Secret}}",
		"{ Secret, not yaml",
		"{apiVersion: v1, kind: ConfigMap, data: {a: no-Secret}}",
		"{kind: List, items: [" + secretWith("in-a-list") + "]}",
	}, "\n---\n"))
	if got := r.Text("at-the-top no-Secret in-a-list"); got != "<hidden> no-Secret <hidden>" {
		t.Errorf("got %s", got)
	}
}

func TestAddObject(t *testing.T) {
	release := fmt.Appendf(nil, `{"name": "r", "manifest": %q, "hooks": [{"manifest": %q}]}`,
		secretWith("in-the-manifest"), secretWith("in-a-hook"))
	stored := &unstructured.Unstructured{Object: map[string]any{
		"kind": "ConfigMap", "data": map[string]any{"release": base64.StdEncoding.EncodeToString(release)},
	}}
	stored.SetLabels(map[string]string{"owner": "helm"})
	var r redact.Redactor
	r.AddObject(nil)
	r.AddObject(stored)
	r.AddObject(yamldoc.Objects(secretWith("on-its-own"))[0])
	if got := r.Text("in-the-manifest in-a-hook on-its-own"); got != "<hidden> <hidden> <hidden>" {
		t.Errorf("got %s", got)
	}
}
