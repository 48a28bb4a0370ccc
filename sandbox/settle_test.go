package sandbox_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// rounds repeats a change, since a race that Settle left open would not show every time.
const rounds = 10

func TestEachCanaryTellsItsTokenFromAnother(t *testing.T) {
	onBothEnds(t, checkCanaries)
}

func checkCanaries(t *testing.T, c cluster) {
	must(t, c.Seed(t.Context(), object(t, widgetCRD("9", "strategy: None"))))
	widgets := schema.GroupResource{Group: "example.com", Resource: "widgets"}
	must(t, c.Settle(t.Context(), widgets))
	c.FollowParams(corev1.Resource("configmaps"), corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	c.FollowParams(widgets, schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"})
	for _, canary := range c.Canaries() {
		t.Run(canary.Watches, func(t *testing.T) {
			for range 2 {
				token, err := canary.Await(t.Context())
				must(t, err)
				if seen, answer, err := canary.Sees(t.Context(), token); !seen || err != nil {
					t.Fatalf("the written token is not seen (%v): %s", err, answer)
				}
				seen, answer, err := canary.Sees(t.Context(), "999999")
				// This probe names its token in no way but through the stored claim, which Await rewrites.
				if canary.Watches == "storageclasses" {
					class := object(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass,
  metadata: {name: chartcheck-canary-`+token+`}}`)
					must(t, c.Remove(t.Context(), keyOf(class)))
					for seen && err == nil {
						seen, answer, err = canary.Sees(t.Context(), token)
					}
				}
				if seen || err != nil {
					t.Fatalf("a token that was never written is seen (%v): %s", err, answer)
				}
			}
		})
	}
}

func pod(spec string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default},
  spec: {containers: [{name: c, image: c}], ` + spec + `}}`
}

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}}`
	claim     = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, namespace: default},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}}`
	onConfigMaps = `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1],
  operations: [CREATE], resources: [configmaps]}]}`
)

func policy(kind, version, policySpec, bindingSpec string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/%[2]s, kind: %[1]s,
  metadata: {name: p}, spec: {%[3]s}}
---
{apiVersion: admissionregistration.k8s.io/%[2]s, kind: %[1]sBinding,
  metadata: {name: p}, spec: {policyName: p, %[4]s}}`,
		kind, version, policySpec, bindingSpec)
}

// A change is state with NUMBER in it, which shows in the answer to the write once it is in force.
type change struct{ name, state, write string }

func changes(minor int) []change {
	mutating := "v1"
	if minor < mutatingPolicyMinor {
		mutating = "v1beta1"
	}
	return []change{
		{"crd", widgetCRD("NUMBER", "strategy: None"),
			`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: default}, spec: {size: 99999}}`},
		{"namespace", `{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {
  pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.NUMBER}}}`, pod("")},
		{"service account", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default},
  imagePullSecrets: [{name: sNUMBER}]}`, pod("")},
		{"priority class", `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: p},
  value: NUMBER, globalDefault: true}`, pod("")},
		{"runtime class", `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: r},
  handler: r, scheduling: {nodeSelector: {a: vNUMBER}}}`,
			pod("runtimeClassName: r")},
		{"limit range", `{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: default},
  spec: {limits: [{type: PersistentVolumeClaim, max: {storage: NUMBER}}]}}`, claim},
		{"quota", `{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: default},
  spec: {hard: &all {configmaps: NUMBER}}, status: {hard: *all, used: *all}}`, configMap},
		{"storage class", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: none,
  metadata: {name: sNUMBER, creationTimestamp: "NUMBER-01-01T00:00:00Z",
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`, claim},
		{"validating policy", policy("ValidatingAdmissionPolicy", "v1",
			onConfigMaps+`, validations: [{expression: "false", message: mNUMBER}]`,
			"validationActions: [Deny]"), configMap},
		{"mutating policy", policy("MutatingAdmissionPolicy", mutating, onConfigMaps+`, reinvocationPolicy: Never,
  mutations: [{patchType: ApplyConfiguration,
    applyConfiguration: {expression: "Object{data: {'a': 'vNUMBER'}}"}}]`, ""), configMap},
		{"parameter", policy("ValidatingAdmissionPolicy", "v1",
			onConfigMaps+`, paramKind: {apiVersion: v1, kind: ConfigMap},
  validations: [{expression: "false", messageExpression: string(params.data.a)}]`,
			"validationActions: [Deny], paramRef: {name: param, parameterNotFoundAction: Deny}") +
			"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: param, namespace: default}, data: {a: vNUMBER}}",
			configMap},
	}
}

func TestAChangeIsInForceAfterSettle(t *testing.T) {
	onBothEnds(t, checkChanges)
}

func checkChanges(t *testing.T, c cluster) {
	c.FollowParams(corev1.Resource("configmaps"), corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	for _, change := range changes(c.Minor()) {
		t.Run(change.name, func(t *testing.T) {
			write := object(t, change.write)
			answer := func() string {
				must(t, c.Settle(t.Context(), write.Resource))
				created, err := c.create(t, write, metav1.DryRunAll)
				if err != nil {
					return err.Error()
				}
				delete(created.Object, "metadata")
				return fmt.Sprint(created.Object)
			}
			var number string
			for round := range rounds {
				number = strconv.Itoa(7001 + round)
				must(t, c.Seed(t.Context(), testenv.Objects(t, strings.ReplaceAll(change.state, "NUMBER", number))...))
				if got := answer(); !strings.Contains(got, number) {
					t.Errorf("%s is not in force: %s", number, got)
				}
			}
			must(t, c.Reset(t.Context()))
			if got := answer(); strings.Contains(got, number) {
				t.Errorf("%s is in force after Reset: %s", number, got)
			}
		})
	}
}

func TestSettleFollowsWritesThroughConfig(t *testing.T) {
	c := start(t, sandbox.Options{})
	deny := testenv.Objects(t, policy("ValidatingAdmissionPolicy", "v1",
		onConfigMaps+`, validations: [{expression: "false", message: never}]`, "validationActions: [Deny]"))
	write := object(t, configMap)
	for range rounds {
		for _, o := range deny {
			_, err := c.create(t, o)
			must(t, err)
		}
		must(t, c.Settle(t.Context(), write.Resource))
		_, err := c.create(t, write, metav1.DryRunAll)
		wantError(t, err, "never")
		for _, o := range deny {
			must(t, c.api(o).Delete(t.Context(), o.GetName(), metav1.DeleteOptions{}))
		}
		must(t, c.Settle(t.Context(), write.Resource))
		_, err = c.create(t, write, metav1.DryRunAll)
		must(t, err)
	}
}

func TestSettleEndsUnderPoliciesThatRefuseEverything(t *testing.T) {
	const onEverything = `matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"],
  operations: ["*"], resources: ["*"]}]}`
	c := start(t, sandbox.Options{OpenAPI: true})
	for _, refusal := range []string{
		policy("ValidatingAdmissionPolicy", "v1", onEverything+`, validations: [{expression: "false"}]`,
			"validationActions: [Deny]"),
		policy("MutatingAdmissionPolicy", "v1", onEverything+`, reinvocationPolicy: Never,
  mutations: [{patchType: JSONPatch,
    jsonPatch: {expression: "[JSONPatch{op: 'add', path: object.absent, value: 1}]"}}]`, ""),
	} {
		must(t, c.Seed(t.Context(), testenv.Objects(t, refusal)...))
		must(t, c.Settle(t.Context(), corev1.Resource("pods")))
		c.FollowParams(corev1.Resource("configmaps"), corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		_, err := c.create(t, object(t, configMap))
		wantError(t, err, "denied request")
		for _, canary := range c.Canaries() {
			if _, err := canary.Await(t.Context()); err != nil {
				t.Errorf("%s: %v", canary.Watches, err)
			}
		}
	}
}

func TestSettleSkipsWhatIsNotServed(t *testing.T) {
	oldest, _ := sandbox.EmbeddedMinors()
	c := start(t, sandbox.Options{Minor: oldest})
	must(t, c.Seed(t.Context(), testenv.Objects(t, policy("MutatingAdmissionPolicy", "v1beta1", onConfigMaps, ""))...))
	c.FollowParams(schema.GroupResource{Group: "example.com", Resource: "absents"},
		schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Absent"})
	must(t, c.Settle(t.Context(), corev1.Resource("configmaps")))
}

func TestRightsAreInForceAfterSettleRights(t *testing.T) {
	onBothEnds(t, checkRights)
}

func checkRights(t *testing.T, c cluster) {
	config := c.Config()
	config.Impersonate.UserName = "deployer"
	deployer := cluster{c.Sandbox, dynamic.NewForConfigOrDie(config)}
	for kind, metadata := range map[string]string{"Role": "{name: r, namespace: default}", "ClusterRole": "{name: r}"} {
		grant := testenv.Objects(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s,
  metadata: %[2]s,
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: %[2]s,
  roleRef: {kind: %[1]s, name: r}, subjects: [{kind: User, name: deployer}]}`, kind, metadata))
		for range rounds {
			must(t, c.Seed(t.Context(), grant...))
			must(t, c.SettleRights(t.Context()))
			_, err := deployer.create(t, object(t, configMap), metav1.DryRunAll)
			must(t, err)
			must(t, c.Remove(t.Context(), keyOf(grant[0]), keyOf(grant[1])))
			must(t, c.SettleRights(t.Context()))
			if _, err := deployer.create(t, object(t, configMap), metav1.DryRunAll); !apierrors.IsForbidden(err) {
				t.Fatalf("with the %s removed: %v", kind, err)
			}
		}
	}
}
