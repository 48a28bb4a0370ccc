//go:build unix

package safety

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
)

func TestAListCannotReachPastTheCheckout(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("../outside.yaml", "a: b")
	u.chart("../outside", files{})
	u.chart("plain", files{"templates/a.yaml": configMap("a", "b")})
	u.chart("linking", files{})
	u.chart("depending", files{"Chart.yaml": chartYAML("depending") +
		"\ndependencies: [{name: outside, version: '*', repository: 'file://../../outside'}]"})
	must(t, os.Symlink("../../outside.yaml", u.path("linking/data")))
	must(t, os.Symlink("../outside.yaml", u.path("link.yaml")))
	must(t, exec.Command("git", "init", u.work).Run())
	u.script("edit", "touch "+u.path("ran")+"; cat")
	for entry, want := range map[string]string{
		"chart: ../outside":                                  "--allow files",
		"chart: plain, version: 2.0.0":                       "has its own version",
		"chart: linking":                                     "--allow files",
		"chart: depending":                                   "--allow files",
		"chart: plain, values: link.yaml":                    "--allow files",
		"chart: plain, values: " + u.path("../outside.yaml"): "--allow files",
		"chart: plain, args: [-f, ../outside.yaml]":          "--allow files",
		"chart: plain, args: '--set-file a=.git/config'":     "--allow files",
		"chart: plain, args: '--set-file a={../outside}'":    "give key=path",
		"chart: plain, args: [--keyring, ../outside.yaml]":   "--allow files",
		"chart: plain, args: [--post-renderer=./edit]":       "--allow programs",
		"chart: plain, values: 'secrets://a.yaml'":           "--allow programs",
		"chart: plain, repo: 's3://bucket'":                  "--allow programs",
		"chart: plain, args: --pass-credentials":             "--allow credentials",
		"chart: plain, args: --enable-dns":                   "--allow credentials",
		"chart: plain, args: --kube-apiserver=127.0.0.1:1":   "unknown flag",
		"chart: plain, args: --registry-config=link.yaml":    "unknown flag",
		"chart: plain, args: [--version, '1']":               "use the key version",
	} {
		u.write("chartcheck.yaml", "releases:\n  - {name: a, "+entry+"}")
		u.run("plan").want(2, "chartcheck.yaml:2: release a: ", want)
	}
	u.write("chartcheck.yaml", "releases: {name: a, chart: referring}")
	for _, ref := range []string{"file://" + u.path("../outside.json"), "etc/outside.json"} {
		u.chart("referring", files{"values.schema.json": fmt.Sprintf(`{"properties": {"a": {"$ref": %q}}}`, ref)})
		u.run("plan").want(2, "--allow files")
	}
	if _, err := os.Stat(u.path("ran")); err == nil {
		t.Error("a program ran")
	}
	u.write("chartcheck.yaml", "releases: {name: a, chart: plain, values: link.yaml, args: --post-renderer=./edit}")
	u.run("plan", "--allow", "programs,files").want(0)
	u.read("ran")
}

func TestARepositoryCannotStartAPlugin(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{apiVersion: v1, entries: {web: [{name: web, version: 1.0.0, urls: ["own://host/web.tgz"]}]}}`)
	}))
	defer server.Close()
	u.env["HELM_PLUGINS"] = u.path("plugins")
	u.write("plugins/own/plugin.yaml", "{name: own, version: 1.0.0, downloaders: [{command: get, protocols: [own]}]}")
	u.script("plugins/own/get", "touch "+u.path("ran"))
	u.write("chartcheck.yaml", fmt.Sprintf("releases: {name: a, chart: web, repo: %q}", server.URL))
	u.run("plan").want(2, "cannot get the chart web")
	if _, err := os.Stat(u.path("ran")); err == nil {
		t.Error("the plugin ran")
	}
	u.run("plan", "--allow", "programs")
	u.read("ran")
}
