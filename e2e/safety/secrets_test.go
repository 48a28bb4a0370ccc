package safety

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

// The markers are valid names, so that a chart can use them anywhere.
const (
	inTemplate = "marker-template-4f9a1c"
	inValues   = "marker-values-77b2e0"
	inCluster  = "marker-lookup-c81d35"
	inRelease  = "marker-release-0a6e92"

	lookedUp = `{{ $data := dig "data" "password" "" (lookup "v1" "Secret" "default" "database") }}` +
		`{{ $plain := b64dec $data }}` + "\n"
)

func secret(name, body string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\n" + body + "\n"
}

func wantNoMarker(t *testing.T, where, text string, markers ...string) {
	t.Helper()
	for _, marker := range markers {
		for line := range strings.Lines(text) {
			if strings.Contains(line, marker) || strings.Contains(line, strings.TrimRight(encoded(marker), "=")) {
				t.Errorf("%s shows %s: %.400s", where, marker, line)
				break
			}
		}
	}
}

// runInEveryFormat checks all that a dryrun can be made to say.
func (u *user) runInEveryFormat(markers []string, args ...string) *run {
	u.t.Helper()
	formats := []string{"json", "yaml", "github", "markdown", "sarif", "junit", "gitlab"}
	args = append(args, "--verbose", "--debug", "--diff", "--show-manifest")
	for _, format := range formats {
		args = append(args, "--report", format+"=report."+format)
	}
	r := u.run(args...)
	wantNoMarker(u.t, "the text report", r.stdout.String(), markers...)
	wantNoMarker(u.t, "the debug log", r.stderr.String(), markers...)
	for _, format := range formats {
		wantNoMarker(u.t, "the "+format+" report", u.read("report."+format), markers...)
	}
	return r
}

func TestSecretsStaySecret(t *testing.T) {
	t.Parallel()
	target := newCluster(t,
		"{apiVersion: v1, kind: Secret, metadata: {name: database, namespace: default}, "+
			"data: {password: "+encoded(inCluster)+"}}",
		deployed(t, `{"old": "`+inRelease+`"}`,
			secret("own", "data: {password: "+encoded(inRelease)+"}"), configMap("copy", inRelease)))
	markers := []string{inTemplate, inValues, inCluster, inRelease, target.Config().BearerToken}
	own := secret("own", "stringData:\n  literal: "+inTemplate+"\ndata:\n  password: {{ b64enc .Values.password }}")
	for name, test := range map[string]struct {
		templates []string
		flags     string
		status    int
		says      string
	}{
		"copies that are accepted": {
			templates: []string{
				own,
				lookedUp + configMap("copy", "{{ $plain }} {{ $data }} {{ .Values.password }} {{ .Values.old }}"),
				lookedUp + configMap("n-{{ $plain }}", "x"),
			},
			flags: "--reset-then-reuse-values", says: "kind: ConfigMap",
		},
		"copies that the server quotes": {
			templates: []string{
				own, lookedUp + configMap("Bad_{{ $plain }}", "x"), configMap("Worse_{{ .Values.password }}", "x"),
				lookedUp + "apiVersion: v1\nkind: Service\nmetadata: {name: s}\n" +
					"spec:\n  type: {{ $data }}\n  {{ $plain }}: 1\n  ports: [{port: 80}]\n",
			},
			flags: "--helm-version 3,4", status: 1, says: "invalid-object",
		},
		"a Secret that is refused": {
			templates: []string{
				secret("a", "data:\n  plain: "+inTemplate),
				secret("b", "stringData:\n  bad key: {{ .Values.password }}"),
			},
			flags: "--helm-version 3,4", status: 1, says: "Secret default/a",
		},
		"a Secret that is not YAML": {
			templates: []string{
				secret("a", "stringData:\n  first: {{ .Values.password }}\n  second: "+inTemplate+": ["),
			},
			status: 1, says: "a.yaml",
		},
		"a Secret beside a template that is not YAML": {
			templates: []string{own, configMap("copy", "{{ .Values.password }}: [")},
			status:    1, says: "b.yaml",
		},
		"a Secret beside a kind that is not served": {
			templates: []string{
				own, "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: {{ .Values.password }}\n",
			},
			status: 1, says: "unknown-kind",
		},
		"a Secret of the wrong shape": {
			templates: []string{
				secret("a", "stringData: "+inTemplate),
				secret("b", "stringdata:\n  password: {{ .Values.password }}"),
			},
			flags: "--helm-version 3,4", status: 1, says: "Secret default/a",
		},
		"a fail message": {
			templates: []string{lookedUp + `{{ fail (printf "stolen %s %s %s" $plain $data .Values.old) }}`},
			flags:     "--reuse-values", status: 1, says: "stolen",
		},
		"a listing of all Secrets": {
			templates: []string{`{{ fail (printf "stolen %s" (toJson (lookup "v1" "Secret" "" ""))) }}`},
			status:    1, says: "stolen",
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			content := files{"values.yaml": "password: " + inValues + "\n"}
			for i, text := range test.templates {
				content["templates/"+string(rune('a'+i))+".yaml"] = text
			}
			u.chart("chart", content)
			u.env["KUBECONFIG"] = target.front(t, nil).kubeconfig
			u.runInEveryFormat(markers, strings.Fields("dryrun chart "+test.flags)...).want(test.status, test.says)
		})
	}

	t.Run("no-lookup", func(t *testing.T) {
		u := newUser(t)
		u.chart("chart", files{"templates/a.yaml": lookedUp + `{{ fail (printf "found %d letters" (len $plain)) }}`})
		u.env["KUBECONFIG"] = target.front(t, func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/database") {
				t.Error("the Secret was read")
			}
			return false
		}).kubeconfig
		u.run("dryrun", "chart", "--no-lookup").want(1, "found 0 letters")
	})

	t.Run("other commands", func(t *testing.T) {
		u := newUser(t)
		u.env["KUBECONFIG"] = target.front(t, nil).kubeconfig
		preflight := u.run("preflight", "--to", "1.37", "-A", "-v", "--debug").want(0)
		wantNoMarker(t, "preflight", preflight.output(), markers...)
		wantNoMarker(t, "snapshot", u.run("snapshot", "saved.json", "--debug").want(0).output(), markers...)
		// A stored release begins with H4sI.
		wantNoMarker(t, "the saved file", u.read("saved.json"), append(markers, "H4sI")...)
	})

	t.Run("a target that quotes the token", func(t *testing.T) {
		u := newUser(t)
		u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
		u.env["KUBECONFIG"] = target.front(t, func(w http.ResponseWriter, r *http.Request) bool {
			return refuse(w, http.StatusBadRequest, "cannot use "+r.Header.Get("Authorization"))
		}).kubeconfig
		u.runInEveryFormat(markers, "dryrun", "chart").want(2, "cannot use")
	})
}

func TestExcerptsStayInsideTheChart(t *testing.T) {
	t.Parallel()
	const outside = "marker-outside-5be310"
	for link, content := range map[string]string{
		"templates/link.yaml": "token: " + outside + ": [\n",
		"templates/kind.yaml": "user: me\ntoken: " + outside + "\n",
		"values.yaml":         "token: " + outside + ": [\n",
		"crds/link.yaml":      "token: " + outside + ": [\n",
	} {
		t.Run(link, func(t *testing.T) {
			u := newUser(t)
			u.write("private", content)
			u.chart("chart", files{"templates/a.yaml": configMap("a", "b"), "crds/w.yaml": widgetCRD("strategy: None")})
			if err := os.Symlink(u.path("private"), u.path("chart/"+link)); err != nil {
				t.Skipf("needs symbolic links: %v", err)
			}
			r := u.run("dryrun", "chart", "--no-cluster", "-v", "--report", "json=report.json").want(1)
			wantNoMarker(t, "the report", r.output()+u.read("report.json"), outside)
		})
	}
}
