//go:build unix

package safety

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Only the process that the user started has the terminal on which a plugin may ask.
func TestACredentialPluginRunsInTheParent(t *testing.T) {
	t.Parallel()
	target, u := newCluster(t), newUser(t)
	front := target.front(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "Bearer token-2" {
			return refuse(w, http.StatusUnauthorized, "expired")
		}
		r.Header.Set("Authorization", "Bearer "+target.Config().BearerToken)
		return false
	})
	const api = "client.authentication.k8s.io/v1"
	plugin := u.script("login.sh", `echo $PPID >>`+u.path("callers")+`
printf '{"apiVersion": "`+api+`", "kind": "ExecCredential", "status": {"token": "token-%d"}}' $(wc -l <`+
		u.path("callers")+")")
	u.write("kubeconfig", kubeconfig("live", "{exec: {apiVersion: "+api+", interactiveMode: IfAvailable, command: "+
		plugin+"}}", map[string]string{"live": front.url}))
	u.env["KUBECONFIG"] = u.path("kubeconfig")
	u.write("chartcheck.yaml", "targets: [{context: live}]")
	u.chart("charts/a", files{"templates/a.yaml": configMap("a", "b")})
	u.chart("charts/b", files{"templates/a.yaml": configMap("a", "b")})

	r := u.run("ci", "charts", "--jobs", "2").want(0)
	// The second call is for the token that was turned down.
	if got := u.read("callers"); got != strings.Repeat(fmt.Sprintln(r.command.Process.Pid), 2) {
		t.Errorf("process %d has the terminal, and the plugin was run by:\n%s", r.command.Process.Pid, got)
	}
}
