package rehearsal

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/report"
)

var secretSeeds = flag.Uint64("secret-seeds", 1, "how many seeds TestNoPartOfASecretIsShown plays")

// secretValue is made of random words, no part of which may be shown.
type secretValue struct {
	text  string
	words []string
}

// secretShapes have a W where a word goes.
func secretShapes() map[string]string {
	return map[string]string{
		"password":   "W",
		"token":      "WWWWWWWW",
		"passphrase": "W W W W W W W W W W W W",
		"symbols":    `W"W\W<&>W'W: #W`,
		"unicode":    "WäW→W",
		"lines":      "-----BEGIN KEY-----\nWWWW\nWWWW\n-----END KEY-----\n",
		"address":    "postgres://shop:WW@db.example.com:5432/shop",
		"settings":   `{"user": "shop", "password": "WW"}`,
	}
}

func newSecretValue(random *rand.Rand, shape string) (s secretValue) {
	const alphabet = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVXYZ0123456789"
	for _, char := range shape {
		if char != 'W' {
			s.text += string(char)
			continue
		}
		word := make([]byte, 14)
		for i := range word {
			word[i] = alphabet[random.IntN(len(alphabet))]
		}
		s.text, s.words = s.text+string(word), append(s.words, string(word))
	}
	return s
}

// shownIn returns a part that the text has, plain or encoded.
func (s secretValue) shownIn(text string) string {
	const part = 8
	encoded := base64.StdEncoding.EncodeToString([]byte(s.text))
	for _, whole := range append(slices.Clone(s.words), encoded) {
		for i := 0; i+part <= len(whole); i++ {
			if strings.Contains(text, whole[i:i+part]) {
				return whole[i : i+part]
			}
		}
	}
	return ""
}

// secretHomes are the ways in which a chart says that the value is one.
func secretHomes() []string {
	return []string{
		object("v1", "Secret", "name: own", "stringData:", "  key: {{ toJson .Values.given }}"),
		object("v1", `"Secret"`, "name: own", "data:", "  key: {{ b64enc .Values.given }}"),
		object("v1", "Secret", "name: own"+earlyHook, "stringData:", "  key: |-", "{{ indent 4 .Values.given }}"),
		object("v1", "List", "", "items:",
			"  - {apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {k: {{ toJson .Values.given }} }}"),
	}
}

// secretPlaces are where else it ends up.
func secretPlaces() map[string]string {
	const value = "{{ toJson .Values.given }}"
	inMetadata := func(lines ...string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  " + strings.Join(lines, "\n  ")
	}
	return map[string]string{
		"data": object("v1", "ConfigMap", "name: copy", "data:", "  a: "+value),
		"file": object("v1", "ConfigMap", "name: copy", "data:", "  a: |", "    x",
			"{{ indent 4 .Values.given }}"),
		"encoded":    object("v1", "ConfigMap", "name: copy", "binaryData:", "  a: {{ b64enc .Values.given }}"),
		"key":        object("v1", "ConfigMap", "name: copy", "data:", "  ? "+value, "  : a"),
		"field":      object("v1", "ConfigMap", "name: copy", "? "+value, ": a"),
		"label":      inMetadata("name: copy", "labels:", "  a: "+value),
		"cut label":  inMetadata("name: copy", "labels:", `  a: {{ toJson (print "-" .Values.given | trunc 63) }}`),
		"name":       inMetadata("name: " + value),
		"namespace":  inMetadata("name: copy", "namespace: "+value),
		"kind":       object("example.com/v1", value, "name: copy"),
		"wrong type": object("v1", "Service", "name: copy", "spec:", "  ports:", "    - port: "+value),
		"enum":       object("v1", "Service", "name: copy", "spec:", "  ports: [{port: 80}]", "  type: "+value),
		"fail":       `{{ fail (printf "bad: %s and %q" .Values.given .Values.given) }}`,
		"broken":     object("v1", "ConfigMap", "name: copy", "data:", "  a: "+value+": ["),
	}
}

func TestNoPartOfASecretIsShown(t *testing.T) {
	session, old := newSession(t), templates(settings("name: copy", "old")).chart(t)
	shapes, places, homes := secretShapes(), secretPlaces(), secretHomes()
	for seed := range *secretSeeds {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, shape := range slices.Sorted(maps.Keys(shapes)) {
			for _, place := range slices.Sorted(maps.Keys(places)) {
				secret, home := newSecretValue(random, shapes[shape]), random.IntN(len(homes))
				chart := files{"templates/own.yaml": homes[home], "templates/copy.yaml": places[place]}.chart(t)
				quoted, err := json.Marshal(secret.text)
				must(t, err)
				dir := files{"given.yaml": "given: " + string(quoted)}.write(t, t.TempDir())
				chart.Values.Files = []string{filepath.Join(dir, "given.yaml")}

				p := onBlank(chart, 3+random.IntN(2))
				if p.Extras = (plan.Extras{Diff: true, Manifest: true, LocateNotes: true}); random.IntN(2) == 0 {
					p.Ops = slices.Insert(p.Ops, 0, deployOf(old, p.Ops[0].Release.Helm, plan.Setup))
				}
				if line := leakOf(t, secret, session.Run(t.Context(), p)); line != "" {
					t.Errorf("seed %d, %s as %s, home %d: %.400s", seed, shape, place, home, line)
				}
			}
		}
	}
}

// leakOf returns a line of any report that has a part of the secret.
func leakOf(t *testing.T, secret secretValue, results []finding.Result) string {
	for _, format := range report.Formats() {
		var text strings.Builder
		must(t, report.Write(&text, format, report.Report{Results: results, Verbose: true}))
		if format == "json" && !strings.Contains(text.String(), "<hidden>") {
			return "nothing is hidden, so the secret went nowhere: " + text.String()
		}
		for line := range strings.Lines(text.String()) {
			if part := secret.shownIn(line); part != "" {
				return format + " shows " + part + ": " + line
			}
		}
	}
	return ""
}

func TestABrokenLineOfValuesShowsOnlyItsKey(t *testing.T) {
	session, random := newSession(t), rand.New(rand.NewPCG(1, 0))
	for _, shape := range []string{"@W", "W: W", `"W\qW"`, "*W", "[W", "!!int W", "{[W]: 1}", "'W' W"} {
		secret := newSecretValue(random, shape)
		values := "db:\n  user: shop\n  login: " + secret.text + "\n"
		own, other := files{"values.yaml": values}.chart(t), files{}.chart(t)
		other.Values.Files = []string{filepath.Join(files{"prod.yaml": values}.write(t, t.TempDir()), "prod.yaml")}
		for _, chart := range []plan.Chart{own, other} {
			result := session.check(t, onBlank(chart, 3+random.IntN(2)))
			if text := asJSON(t, result); result.Verdict != finding.Fail || secret.shownIn(text) != "" {
				t.Errorf("%s: %s", shape, text)
			}
		}
	}
}

func TestASecretOfARunThatStopsEarly(t *testing.T) {
	const secret = "8473625190"
	inSecret := func(value string) string { return object("v1", "Secret", "name: own", "stringData:", "  a: "+value) }
	const strict = `{"properties": {"db": {"additionalProperties": false, "properties": {"pw": {"type": "string"}}}}}`
	session := newSession(t)
	for name, c := range map[string]struct {
		chart        files
		set, assumed string
	}{
		"in a helper": {set: "db.pass=x" + secret, chart: files{
			"templates/_h.tpl": `{{ define "pw" }}{{ fail (print .Values.db.pass " is short") }}{{ end }}`,
			"templates/a.yaml": inSecret(`{{ include "pw" . }}`),
		}},
		"inside with": {set: "db.login=x" + secret, chart: files{
			"templates/a.yaml": inSecret(`{{ with .Values.db }}{{ fail (print .login " is short") }}{{ end }}`),
		}},
		"as a number":     {chart: files{"values.yaml": "db: {pw: " + secret + "}", "values.schema.json": strict}},
		"without a space": {chart: files{"values.yaml": "db: {pw:x" + secret + "}", "values.schema.json": strict}},
		"after a comma":   {set: "db.pass=a,x" + secret, chart: files{}},
		"in --objects":    {assumed: inSecret("*x" + secret), chart: files{}},
	} {
		p := scenario{chart: c.chart, assumed: c.assumed, helm: 3}.request(t)
		p.Ops[0].Release.Chart.Values.Set = strings.Fields(c.set)
		if text := asJSON(t, session.Run(t.Context(), p)[0]); strings.Contains(text, secret) ||
			!strings.Contains(text, "hidden") {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestASecretThatIsAPublicNameGarblesNothing(t *testing.T) {
	session := newSession(t)
	for _, secret := range []string{"postgres", "postgres-primary", "default", "Service", "templates"} {
		p := onBlank(templates(
			object("v1", "Secret", "name: login", "stringData: {user: "+secret+"}"),
			object("v1", "Service", "name: postgres-primary", "spec: {ports: [{port: 543200}]}"),
		).chart(t), 3)
		p.Ops[0].Release.Options.Release = "postgres"
		if text := asJSON(t, session.check(t, p)); strings.Contains(text, "hidden") ||
			!strings.Contains(text, "Service default/postgres-primary") {
			t.Errorf("with the secret %q: %s", secret, text)
		}
	}
}
