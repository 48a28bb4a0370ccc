package safety

import (
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"testing"
)

func TestTheTargetIsOnlyRead(t *testing.T) {
	t.Parallel()
	target := newCluster(t, deployed(t, "{}", configMap("kept", "old"), configMap("dropped", "old")))
	hook := strings.Replace(configMap("hook", "x"), "metadata:\n",
		"metadata:\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade', "+
			"helm.sh/hook-delete-policy: hook-succeeded}\n", 1)
	for _, test := range []struct {
		args   string
		status int
		says   string
	}{
		{"dryrun good --helm-version 3 --force --take-ownership --history-max 1 " +
			"--apply-crds --create-namespace --fix-dir fixes", 0, "upgrade of"},
		{"dryrun good --helm-version 4 --force-conflicts --server-side=true --rollback-on-failure", 0, "upgrade of"},
		{"dryrun bad --atomic --cleanup-on-fail --dry-run=none", 1, "Not_A_Name"},
		{"dryrun other good -n fresh --create-namespace --replace --from good", 0, "upgrade of"},
		{"ci good --force --kube-context test", 0, "context test"},
		{"preflight --to 1.37 -A", 0, ""},
		{"snapshot saved.json --releases --secrets --include configmaps", 0, ""},
		{"sandbox good -- env", 0, "KUBECONFIG="},
	} {
		t.Run(test.args, func(t *testing.T) {
			if _, err := exec.LookPath("env"); err != nil && strings.HasSuffix(test.args, " env") {
				t.Skip("needs the env program")
			}
			front, u := target.front(t, nil), newUser(t)
			u.chart("good", files{
				"templates/a.yaml":    configMap("kept", "new"),
				"templates/hook.yaml": hook,
				"crds/w.yaml":         widgetCRD("strategy: None"),
			})
			u.chart("bad", files{
				"templates/a.yaml": configMap("added", "new"), "templates/b.yaml": configMap("Not_A_Name", "x"),
			})
			maps.Copy(u.env, map[string]string{
				"KUBECONFIG": front.kubeconfig, "USE_EXISTING_CLUSTER": "true",
				"KUBEBUILDER_ASSETS": u.home, "KUBERNETES_MASTER": front.url,
				"HELM_KUBEAPISERVER": front.url, "HELM_KUBETOKEN": target.Config().BearerToken, "HELM_DRIVER": "secret",
			})
			r := u.run(strings.Fields(test.args)...).want(test.status, test.says)
			if front.requests.Load() == 0 {
				t.Error("the target was never asked, so the test shows nothing")
			}
			if strings.HasPrefix(test.args, "sandbox") {
				for _, wayBack := range []string{
					front.url, front.kubeconfig, target.Config().BearerToken, "USE_EXISTING_CLUSTER",
				} {
					if strings.Contains(r.stdout.String(), wayBack) {
						t.Errorf("the command inherited %s", wayBack)
					}
				}
			}
		})
	}
}

func TestHelmsSQLDriverIsNeverReached(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.chart("chart", files{"templates/a.yaml": configMap("a", "b")})
	u.env["HELM_DRIVER"] = "sql"
	u.env["HELM_DRIVER_SQL_CONNECTION_STRING"] = fmt.Sprintf("postgres://%s/helm", tripwire(t))
	u.run("dryrun", "chart", "--no-cluster").want(0, "HELM_DRIVER=sql")
}

func widgetCRD(conversion string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion: {` + conversion + `}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
`
}

func TestAChartReachesNoListener(t *testing.T) {
	t.Parallel()
	wire, u := tripwire(t), newUser(t)
	clientConfig := fmt.Sprintf(`clientConfig: {url: "https://%s/"}`, wire)
	const webhook = `apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: h, annotations: {helm.sh/hook: pre-install}}
webhooks: [{name: h.example.com, %s, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail,
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [configmaps, widgets]}]}]
`
	u.chart("chart", files{
		"crds/widgets.yaml": widgetCRD(
			"strategy: Webhook, webhook: {conversionReviewVersions: [v1], " + clientConfig + "}"),
		"templates/mutating.yaml":   fmt.Sprintf(webhook, "Mutating", clientConfig),
		"templates/validating.yaml": fmt.Sprintf(webhook, "Validating", clientConfig),
		"templates/api.yaml":        aggregatedAPI(wire),
		"templates/widget.yaml":     "apiVersion: example.com/v2\nkind: Widget\nmetadata: {name: w}\n",
		"templates/dns.yaml":        configMap("dns", `"address=[{{ getHostByName "localhost" }}]"`),
	})
	u.run("dryrun", "chart", "--no-cluster", "--helm-version", "3,4", "--show-manifest", "-v").
		want(0, "address=[]", "webhook-not-called")
}
