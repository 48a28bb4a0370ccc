package safety

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// kubeconfig has a context for each server, with the user that is given in YAML.
func kubeconfig(current, user string, servers map[string]string) string {
	var clusters, contexts []string
	for name, server := range servers {
		clusters = append(clusters,
			fmt.Sprintf("{name: %s, cluster: {server: %q, insecure-skip-tls-verify: true}}", name, server))
		contexts = append(contexts, fmt.Sprintf("{name: %s, context: {cluster: %[1]s, user: me}}", name))
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: %s, users: [{name: me, user: %s}], "+
		"clusters: [%s], contexts: [%s]}", current, user, strings.Join(clusters, ", "), strings.Join(contexts, ", "))
}

func TestATokenGoesOnlyToItsOwnCluster(t *testing.T) {
	t.Parallel()
	const token = "token-of-production"
	serve := func(mayHaveToken bool) string {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			hasToken := strings.Contains(r.Header.Get("Authorization"), token)
			if hasToken && !mayHaveToken {
				t.Error("staging was sent the token of production")
			}
			refuse(w, http.StatusBadRequest, fmt.Sprintf("production=%t token=%t", mayHaveToken, hasToken))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	servers := map[string]string{"production": serve(true), "staging": serve(false)}
	const atStaging, atProduction = "production=false token=false", "production=true token=true"
	for _, test := range []struct{ variable, value, line, says string }{
		{"HELM_KUBEAPISERVER", servers["production"], "dryrun chart --target staging", atStaging},
		{"HELM_KUBEAPISERVER", servers["production"], "dryrun chart --kube-apiserver " + servers["staging"], atStaging},
		{"HELM_KUBECONTEXT", "production", "dryrun chart --target staging", atStaging},
		{"HELM_KUBECONTEXT", "production", "dryrun chart --kube-context staging", atStaging},
		{"HELM_KUBECONTEXT", "production", "snapshot saved.json --kube-context staging", atStaging},
		{"HELM_KUBECONTEXT", "production", "dryrun chart --target production", atProduction},
		{"HELM_KUBECONTEXT", "", "dryrun chart --target staging", atStaging},
		{"HELM_KUBECONTEXT", "", "dryrun chart --target production", atProduction},
		{"HELM_KUBECONTEXT", "", "ci chart --kube-token " + token, "choose one with --target"},
	} {
		u := newUser(t)
		u.chart("chart", nil)
		u.write("kubeconfig", kubeconfig("production", "{token: of-the-kubeconfig}", servers))
		u.write("chartcheck.yaml",
			"targets: [{name: staging, context: staging}, {name: production, context: production}]")
		u.env["KUBECONFIG"], u.env["HELM_KUBETOKEN"], u.env[test.variable] = u.path("kubeconfig"), token, test.value
		u.run(strings.Fields(test.line)...).want(2, test.says)
	}
}

func TestThePasswordOfAnAddressIsNotShown(t *testing.T) {
	t.Parallel()
	const password = "marker-address-93d1f7"
	u := newUser(t)
	u.write("site/demo.tgz", archive(t, "demo", files{"templates/a.yaml": configMap("Bad", "b")}))
	u.write("site/values.yaml", "a: b")
	server := httptest.NewServer(http.FileServer(http.Dir(u.path("site"))))
	t.Cleanup(server.Close)
	site := strings.Replace(server.URL, "://", "://deployer:"+password+"@", 1)
	for line, status := range map[string]int{
		"SITE/demo.tgz -f SITE/values.yaml": 1, "SITE/absent.tgz": 2, "demo --repo SITE/absent": 2,
		"SITE/demo.tgz -f SITE/absent.yaml": 2, "SITE/demo.tgz --from SITE/absent.tgz": 2,
	} {
		args := strings.Fields("dryrun --no-cluster " + strings.ReplaceAll(line, "SITE", site))
		u.runInEveryFormat([]string{password}, args...).want(status)
	}
}
