package safety

import (
	"net/http"
	"strings"
	"sync"
	"testing"
)

func TestProxyVariablesDoNotCatchTheSandbox(t *testing.T) {
	t.Parallel()
	u, proxy := newUser(t), "http://"+tripwire(t).String()
	u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"} {
		u.env[name] = proxy
	}
	u.run("dryrun", "chart", "--no-cluster", "--helm-version", "3,4").want(0)
}

func TestATargetThatFails(t *testing.T) {
	t.Parallel()
	target := newCluster(t, deployed(t, "{}", configMap("kept", "old")))
	dryrun := func(t *testing.T, inject fault) *run {
		u := newUser(t)
		u.chart("chart", files{
			"templates/a.yaml": configMap("kept", `"{{ len (lookup "v1" "ServiceAccount" "default" "wanted") }}"`),
		})
		return u.run("dryrun", "chart", "--kubeconfig", target.front(t, inject).kubeconfig)
	}
	t.Run("each request once", func(t *testing.T) {
		var seen sync.Map
		dryrun(t, func(w http.ResponseWriter, r *http.Request) bool {
			_, again := seen.LoadOrStore(r.URL.String(), true)
			if !again {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return !again
		}).want(0, "upgrade of")
	})
	for _, part := range []string{
		"/version", "/validatingadmissionpolicies", "/secrets", "/serviceaccounts", "/configmaps", "/selfsubject",
	} {
		t.Run("always at "+part[1:], func(t *testing.T) {
			dryrun(t, func(w http.ResponseWriter, r *http.Request) bool {
				failing := strings.Contains(r.URL.Path, part)
				if failing {
					// A pause that would outlast the request's time ends its retries at once.
					w.Header().Set("Retry-After", "3600")
					refuse(w, http.StatusInternalServerError, "out of order")
				}
				return failing
			}).want(2, "out of order")
		})
	}
}

func TestADeadAggregatedAPI(t *testing.T) {
	t.Parallel()
	target, u := newCluster(t, aggregatedAPI(tripwire(t))), newUser(t)
	u.env["KUBECONFIG"] = target.front(t, nil).kubeconfig
	u.chart("unrelated", files{"templates/a.yaml": configMap("a", "b")})
	u.chart("dependent", files{
		"templates/a.yaml": "apiVersion: metrics.example.com/v1\nkind: Meter\nmetadata: {name: m}\n",
	})
	await(t, "the target lists the API", func() bool {
		u.run("snapshot", "saved.json").want(0)
		return strings.Contains(u.read("saved.json"), "metrics.example.com/v1")
	})
	u.run("dryrun", "unrelated", "--strict").want(0)
	u.run("dryrun", "dependent", "-v").want(2, "metrics.example.com/v1")

	u.write("api.yaml", aggregatedAPI(tripwire(t)))
	u.run("sandbox", "--no-cluster", "--objects", "api.yaml", "--", "go", "version").want(0, "go version")
}
