package explore

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v3/pkg/cli/values"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

func TestPrintedFlagsGiveTheVariantsValuesThroughAShell(t *testing.T) {
	var v variant
	for i, value := range []any{
		true, int64(3), 1.5, "plain", "", "true", "007", "12", "null", "a,b", `back\slash`, "{x}", "it's $HOME", "a=b",
	} {
		path := fieldpath.Keys("top", string(rune('a'+i))+`.b,c=d[e] \'`)
		v = append(v, flip{&toggle{path: path, name: nameOf(path), index: i, supplied: []string{"list[0].a=b"}}, value})
	}
	output, err := exec.Command("sh", "-c", `printf '%s\n' `+v.String()).Output()
	if err != nil {
		t.Skip("no shell:", err)
	}
	words := strings.Split(string(output), "\n")
	flags := values.Options{Values: words[1:2], StringValues: words[3:4], JSONValues: words[5:6]}
	if got, err := flags.MergeValues(nil); err != nil || !reflect.DeepEqual(got, v.values()) {
		t.Errorf("%s\n got: %v, %v\nwant: %v", v, got, err, v.values())
	}
}

func TestATemplateWithoutChanceGivesOneText(t *testing.T) {
	const source = `{{ randAlphaNum 5 }} {{ 3 | randNumeric }} {{ uuidv4 | len }} {{ now.Year }} {{ randInt 4 9 }}
{{- $ca := genCA "ca" 1 }} {{ (genSignedCert "a" nil (list "b") 1 $ca).Key }} now {{ "now" }} {{ .now }}`
	var text strings.Builder
	parsed, err := template.New("").Funcs(sprig.TxtFuncMap()).Parse(withoutChance(source))
	if err == nil {
		err = parsed.Execute(&text, map[string]string{"now": "own"})
	}
	if want := "rrrrr 777 36 2020 4 key now now own"; err != nil || text.String() != want {
		t.Errorf("got %q, %v; want %q", text.String(), err, want)
	}
}
