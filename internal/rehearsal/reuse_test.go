package rehearsal

import (
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/testenv"
)

const (
	admission = "admissionregistration.k8s.io/v1"
	earlyHook = ", annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"
)

func settings(metadata, value string) string {
	return object("v1", "ConfigMap", metadata, "data: {key: "+value+"}")
}

func nodePort(name string) string {
	return object("v1", "Service", "name: "+name,
		"spec: {type: NodePort, clusterIP: 10.96.0.77, ports: [{port: 80, nodePort: 30080}]}")
}

func pod(metadata string) string {
	return object("v1", "Pod", metadata, "spec: {containers: [{name: c, image: c}]}")
}

// policyOnS judges the ConfigMap "s". With parameters, it takes them from the ConfigMap "limit".
func policyOnS(expression string, hasParameters bool) string {
	var kind, reference string
	if hasParameters {
		kind = "paramKind: {apiVersion: v1, kind: ConfigMap}, "
		reference = "paramRef: {name: limit, namespace: default, parameterNotFoundAction: Deny}, "
	}
	return object(admission, "ValidatingAdmissionPolicy", "name: p",
		"spec: {"+kind+`validations: [{expression: "`+expression+`"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"],
    resources: [configmaps], resourceNames: [s]}]}}`) +
		"\n---\n" + object(admission, "ValidatingAdmissionPolicyBinding", "name: p",
		"spec: {"+reference+"policyName: p, validationActions: [Deny]}")
}

// scenario's objects share their names with other scenarios', so that any leftover changes a verdict.
type scenario struct {
	chart, from files
	// assumed is for --objects.
	assumed string
	helm    int
	faults  string
}

// budget takes parameters of the kind Widget, and so refuses every ConfigMap while nothing serves that.
func budget() []string {
	return []string{
		object(admission, "ValidatingAdmissionPolicy", "name: p"+earlyHook, "spec:",
			"  paramKind: {apiVersion: example.com/v1, kind: Widget}", `  validations: [{expression: "true"}]`,
			"  matchConstraints:", "    resourceRules:",
			`      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}`),
		object(admission, "ValidatingAdmissionPolicyBinding", "name: p"+earlyHook, "spec:",
			"  policyName: p", "  validationActions: [Deny]",
			"  paramRef: {name: w, namespace: default, parameterNotFoundAction: Allow}"),
	}
}

// crdPolicy lets a CRD in only if the ConfigMap "limit" says so.
func crdPolicy(allows string) string {
	return strings.Join([]string{
		object(admission, "ValidatingAdmissionPolicy", "name: p", "spec:",
			"  paramKind: {apiVersion: v1, kind: ConfigMap}", `  validations: [{expression: "params.data.key == 'a'"}]`,
			"  matchConstraints:", "    resourceRules:",
			`      - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], operations: ["*"], resources: ["*"]}`),
		object(admission, "ValidatingAdmissionPolicyBinding", "name: p", "spec:",
			"  policyName: p", "  validationActions: [Deny]",
			"  paramRef: {name: limit, namespace: default, parameterNotFoundAction: Deny}"),
		settings("name: limit", allows),
	}, "\n---\n")
}

func scenarios(t *testing.T) map[string]scenario {
	plain, frozen := templates(settings("name: s", "a"), pod("name: p"), nodePort("first")), "\nimmutable: true"
	limited := policyOnS("object.data.key == params.data.key", true) + "\n---\n"
	withWidget := func(size, schema string) files {
		return templates(widget(size)).withCRDs(widgets("type: " + schema))
	}
	restricted := "name: extra, labels: {pod-security.kubernetes.io/enforce: restricted}"
	adapter := object("apiregistration.k8s.io/v1", "APIService", "name: v1.example.com", "spec:",
		"  {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,",
		"   service: {name: adapter, namespace: default}}")
	return map[string]scenario{
		"plain":         {chart: plain, helm: 3},
		"port taken":    {chart: plain, assumed: nodePort("other"), helm: 4, faults: "invalid-object"},
		"integer CRD":   {chart: withWidget("3", "integer"), helm: 3},
		"string CRD":    {chart: withWidget("3", "string"), helm: 4, faults: "invalid-object"},
		"no CRD":        {chart: templates(widget("3")), helm: 4, faults: "unknown-kind"},
		"templated CRD": {chart: templates(widgets("type: boolean")), helm: 3},
		"renamed kind": {
			chart: templates(widget("3")).withCRDs(crdText("widgets", "Gadget", "Cluster", "type: integer")),
			helm:  3, faults: "unknown-kind",
		},
		"CRD admitted": {chart: withWidget("3", "integer"), assumed: crdPolicy("a"), helm: 3},
		"CRD denied": {chart: withWidget("3", "integer"), assumed: crdPolicy("b"), helm: 3,
			faults: "policy-denied"},
		"CRD's group aggregated": {chart: templates(adapter), helm: 3},
		"parameters without CRD": {
			chart: templates(append(budget(), settings("name: s", "a"))...), helm: 3, faults: "policy-denied",
		},
		"policy": {chart: plain, assumed: policyOnS("object.data.key == 'b'", false), helm: 3,
			faults: "policy-denied"},
		"parameter met": {chart: plain, assumed: limited + settings("name: limit", "a"), helm: 4},
		"parameter unmet": {chart: plain, assumed: limited + settings("name: limit", "b"), helm: 3,
			faults: "policy-denied"},
		"hooks": {helm: 4, faults: "policy-denied", chart: templates(settings("name: s"+earlyHook, "a"),
			object("v1", "Namespace", restricted+earlyHook), pod("name: p, namespace: extra"))},
		"no namespace": {chart: templates(settings("name: s, namespace: extra", "a")), helm: 3,
			faults: "missing-namespace"},
		"quota": {
			chart: plain, assumed: object("v1", "ResourceQuota", "name: q", "spec: {hard: {services: '0'}}"),
			helm: 3, faults: "policy-denied",
		},
		"quota in a file with CR line ends": {
			chart: plain, helm: 4, faults: "policy-denied",
			assumed: strings.ReplaceAll(joined(settings("name: other", "a"), quota("services: 0")), "\n", "\r"),
		},
		"immutable": {
			from: templates(settings("name: s", "b") + frozen), chart: templates(settings("name: s", "a") + frozen),
			helm: 4, faults: "immutable-field",
		},
		"stale CRD": {
			from: withWidget("3", "integer"), chart: withWidget("big", "string"),
			helm: 3, faults: "invalid-object stale-crd",
		},
		"every kind, Helm 3": {chart: everyKind(t), helm: 3, faults: "deprecated-api"},
		"every kind, Helm 4": {chart: everyKind(t), helm: 4, faults: "deprecated-api"},
	}
}

// everyKind is a chart with an object of each resource that the pool holds to be resettable.
func everyKind(t *testing.T) files {
	text, err := os.ReadFile("testdata/every_kind.yaml")
	must(t, err)
	var resources []string
	for _, object := range testenv.Objects(t, string(text)) {
		resources = append(resources, object.Resource.String())
	}
	if lacking := sets.New(pool.Resettable()...).Delete(resources...); lacking.Len() > 0 {
		t.Fatalf("no scenario writes %v, so nothing shows that a reset undoes that", sets.List(lacking))
	}
	return templates(string(text))
}

func (s scenario) request(t *testing.T) plan.Plan {
	request := onBlank(s.chart.chart(t), s.helm)
	if s.from != nil {
		request.Ops = slices.Insert(request.Ops, 0, deployOf(s.from.chart(t), s.helm, plan.Setup))
	}
	if s.assumed != "" {
		request.Cluster.Objects = []string{files{"objects.yaml": s.assumed}.write(t, t.TempDir())}
	}
	return request
}

func TestAResetSandboxGivesAFreshOnesFindings(t *testing.T) {
	requests, fresh := map[string]plan.Plan{}, map[string]string{}
	session := newSession(t)
	for name, s := range scenarios(t) {
		requests[name] = s.request(t)
		first := newSession(t)
		result := first.check(t, requests[name])
		must(t, first.pool.Close())
		if fresh[name] = asJSON(t, result); faults(result) != s.faults {
			t.Errorf("%s: want %q, got %s", name, s.faults, fresh[name])
		}
	}
	const orders = 4
	names, previous := slices.Sorted(maps.Keys(requests)), "nothing"
	for seed := range uint64(orders) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			if got := asJSON(t, session.Run(t.Context(), requests[name])[0]); got != fresh[name] {
				t.Errorf("seed %d, %s after %s:\n got %s\nwant %s", seed, name, previous, got, fresh[name])
			}
			previous = name
		}
	}
	if runs := orders * len(names); session.boots > runs/2 {
		t.Errorf("%d runs took %d sandboxes, so the test shows little of resets", runs, session.boots)
	}
}

// withDetailsSorted allows for the server's own text, which lists an object's faults in any order.
func withDetailsSorted(result finding.Result) finding.Result {
	for i, f := range result.Findings {
		words := strings.FieldsFunc(f.Detail, func(r rune) bool { return strings.ContainsRune(" ,[]", r) })
		result.Findings[i].Detail = strings.Join(slices.Sorted(slices.Values(words)), " ")
	}
	return result
}

func TestTheSameFindingsEveryTime(t *testing.T) {
	request := scenario{helm: 3, assumed: policyOnS("false", false), chart: templates(
		widget("big"), settings("name: s", "a"), nodePort("first"), nodePort("second"),
		object("v1", "ConfigMap", "name: labels, labels: {a: _, b: _, c: _}", "data: {'x x': a, 'y y': b, 'z z': c}"),
		object("v1", "ConfigMap", "name: unknown", "one: 1", "two: 2", "three: 3"),
	).withCRDs(widgets("type: integer"))}.request(t)
	session := newSession(t)
	first := session.check(t, request)
	if len(first.Findings) < 6 {
		t.Fatalf("too few findings to have an order: %s", asJSON(t, first))
	}

	load, stop := context.WithCancel(t.Context())
	defer stop()
	for range max(1, runtime.NumCPU()/2) {
		go func() {
			for load.Err() == nil {
			}
		}()
	}
	for run := range 100 {
		got := asJSON(t, withDetailsSorted(session.Run(t.Context(), request)[0]))
		if want := asJSON(t, withDetailsSorted(first)); got != want {
			t.Fatalf("run %d:\n got %s\nwant %s", run, got, want)
		}
	}
}
