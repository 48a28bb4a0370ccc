package rehearsal

import (
	"context"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
)

const (
	admission = "admissionregistration.k8s.io/v1"
	earlyHook = ", annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"
)

func settings(metadata, value string) string {
	return object("v1", "ConfigMap", metadata, "data: {key: "+value+"}")
}

func nodePort(name string) string {
	return object("v1", "Service", "name: "+name, "spec: {type: NodePort, clusterIP: 10.96.0.77, ports: [{port: 80, nodePort: 30080}]}")
}

func pod(metadata string) string {
	return object("v1", "Pod", metadata, "spec: {containers: [{name: c, image: c}]}")
}

// policy judges the ConfigMap "s". With parameters, it takes them from the ConfigMap "limit".
func policy(expression string, hasParameters bool) string {
	var kind, reference string
	if hasParameters {
		kind = "paramKind: {apiVersion: v1, kind: ConfigMap}, "
		reference = "paramRef: {name: limit, namespace: default, parameterNotFoundAction: Deny}, "
	}
	return object(admission, "ValidatingAdmissionPolicy", "name: p", "spec: {"+kind+`validations: [{expression: "`+expression+`"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps], resourceNames: [s]}]}}`) +
		"\n---\n" + object(admission, "ValidatingAdmissionPolicyBinding", "name: p", "spec: {"+reference+"policyName: p, validationActions: [Deny]}")
}

// scenario's objects share their names with other scenarios', so that any leftover changes a verdict.
type scenario struct {
	chart, from files
	// assumed is for --objects.
	assumed string
	helm    int
	faults  string
}

func scenarios() map[string]scenario {
	plain := templates(settings("name: s", "a"), pod("name: p"), nodePort("first"))
	const matchesLimit = "object.data.key == params.data.key"
	return map[string]scenario{
		"plain":           {chart: plain, helm: 3},
		"port taken":      {chart: plain, assumed: nodePort("other"), helm: 4, faults: "invalid-object"},
		"integer CRD":     {chart: templates(widget("3")).withCRDs(widgets("type: integer")), helm: 3},
		"string CRD":      {chart: templates(widget("3")).withCRDs(widgets("type: string")), helm: 4, faults: "invalid-object"},
		"renamed kind":    {chart: templates(widget("3")).withCRDs(crdText("widgets", "Gadget", "Cluster", "type: integer")), helm: 3, faults: "unknown-kind"},
		"no CRD":          {chart: templates(widget("3")), helm: 4, faults: "unknown-kind"},
		"templated CRD":   {chart: templates(widgets("type: boolean")), helm: 3},
		"policy":          {chart: plain, assumed: policy("object.data.key == 'b'", false), helm: 3, faults: "policy-denied"},
		"parameter met":   {chart: plain, assumed: policy(matchesLimit, true) + "\n---\n" + settings("name: limit", "a"), helm: 4},
		"parameter unmet": {chart: plain, assumed: policy(matchesLimit, true) + "\n---\n" + settings("name: limit", "b"), helm: 3, faults: "policy-denied"},
		"hooks": {helm: 4, chart: templates(settings("name: s"+earlyHook, "a"),
			object("v1", "Namespace", "name: extra, labels: {pod-security.kubernetes.io/enforce: restricted}"+earlyHook), pod("name: p, namespace: extra")),
			faults: "policy-denied"},
		"no namespace": {chart: templates(settings("name: s, namespace: extra", "a")), helm: 3, faults: "missing-namespace"},
		"quota":        {chart: plain, assumed: object("v1", "ResourceQuota", "name: q", "spec: {hard: {services: '0'}}"), helm: 3, faults: "policy-denied"},
		"immutable": {helm: 4, from: templates(settings("name: s", "b") + "\nimmutable: true"), chart: templates(settings("name: s", "a") + "\nimmutable: true"),
			faults: "immutable-field"},
		"stale CRD": {helm: 3, from: templates(widget("3")).withCRDs(widgets("type: integer")), chart: templates(widget("big")).withCRDs(widgets("type: string")),
			faults: "invalid-object stale-crd"},
	}
}

func (s scenario) request(t *testing.T) Request {
	request := onBlank(s.chart.chart(t), s.helm)
	if s.from != nil {
		from := s.from.chart(t)
		request.From = &from
	}
	if s.assumed != "" {
		request.Cluster.Objects = []string{files{"objects.yaml": s.assumed}.write(t, t.TempDir())}
	}
	return request
}

func TestAResetSandboxGivesAFreshOnesFindings(t *testing.T) {
	requests, fresh := map[string]Request{}, map[string]string{}
	session := newSession(t)
	for name, s := range scenarios() {
		requests[name] = s.request(t)
		first := newSession(t)
		result := first.check(t, requests[name])
		must(t, first.Close())
		if fresh[name] = asJSON(t, result); faults(result) != s.faults {
			t.Errorf("%s: want %q, got %s", name, s.faults, fresh[name])
		}
	}
	const orders = 4
	names, previous := slices.Sorted(maps.Keys(requests)), "nothing"
	for seed := range uint64(orders) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			if got := asJSON(t, session.Run(t.Context(), requests[name])); got != fresh[name] {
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
	request := scenario{helm: 3, assumed: policy("false", false), chart: templates(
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
		if got, want := asJSON(t, withDetailsSorted(session.Run(t.Context(), request))), asJSON(t, withDetailsSorted(first)); got != want {
			t.Fatalf("run %d:\n got %s\nwant %s", run, got, want)
		}
	}
}
