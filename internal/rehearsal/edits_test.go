package rehearsal

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chartcheck/chartcheck/internal/plan"
)

var editSeeds = flag.Uint64("edit-seeds", 1, "how many series of random edits TestShuffledEdits plays")

// workspace is all that a check is given, in parts that an edit replaces one at a time. The first word
// of a part's name says where it goes.
type workspace map[string]string

func (w workspace) parts(place string) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		if strings.HasPrefix(name, place+" ") && w[name] != "" {
			texts = append(texts, w[name])
		}
	}
	return texts
}

func (w workspace) plan(t *testing.T, dir, webhook string) plan.Plan {
	chart := func(name string, documents []string) (chart plan.Chart) {
		all := templates(documents...).withCRDs(w["crd"])
		all["Chart.yaml"], chart.Source.Ref = chartYAML, dir+"/"+name
		all.write(t, chart.Source.Ref)
		return chart
	}
	helm := map[string]int{"3": 3, "4": 4}[w["helm"]]
	p := onBlank(chart("new", w.parts("chart")), helm)
	if before, isUpgrade := w["from"]; isUpgrade {
		old := maps.Clone(w)
		old["chart settings"] = before
		p.Ops = slices.Insert(p.Ops, 0, deployOf(chart("old", old.parts("chart")), helm, plan.Setup))
	}
	p.Cluster.Objects = []string{files{"all.yaml": joined(w.parts("cluster")...)}.write(t, dir+"/cluster")}
	p.Cluster.Webhooks.Local, p.Extras.Diff = map[string]string{"hook": webhook}, true
	return p
}

func team(labels string) string {
	return object("v1", "Namespace", "name: team, labels: {"+labels+"}")
}

func soundWorkspace() workspace {
	const podSpec = "{metadata: {labels: {a: b}}, spec: {restartPolicy: %s, containers: [{name: c, image: c}]}}"
	const lateHook = ", annotations: {helm.sh/hook: 'post-install,post-upgrade'}"
	return workspace{
		"helm": "3", "answer": "/allow", "crd": widgets("type: integer"),
		"cluster namespace": team(""), "cluster webhook": hookAt("Mutating", "hook", "/", "", ""),
		"chart settings": settings("name: s, namespace: team", "a"), "chart widget": widget("3"),
		"chart account": object("v1", "ServiceAccount", "name: a, namespace: team"),
		"chart service": object("v1", "Service", "name: a", "spec: {clusterIP: None}"),
		"chart workload": object("apps/v1", "Deployment", "name: d, namespace: team",
			"spec: {selector: {matchLabels: {a: b}}, template: "+fmt.Sprintf(podSpec, "Always")+"}"),
		"chart job": object("batch/v1", "Job", "name: j"+lateHook,
			"spec: {template: "+fmt.Sprintf(podSpec, "Never")+"}"),
	}
}

// edits change what an answer depends on, most of them without changing its request.
func edits() map[string]workspace {
	limited, frozen := policyOnS("object.data.key == params.data.key", true), "\nimmutable: true"
	unlabelled := policyOnS("!('closed' in namespaceObject.metadata.labels)", false)
	byRole := policyOnS(
		"authorizer.serviceAccount('team', 'a').group('').resource('nodes').check('get').allowed()", false)
	reader := object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "name: b",
		"roleRef: {kind: ClusterRole, name: cluster-admin}",
		"subjects: [{kind: Group, name: 'system:serviceaccounts'}]")
	resize := resizing("", "")
	lateRival := object("v1", "Service", "name: b, annotations: {helm.sh/hook: post-install}",
		"spec: {clusterIP: 10.96.0.50, ports: [{port: 80}]}")
	addressing := patching("services", "object.metadata.name == 'a'", "/spec",
		"Object.spec{clusterIP: '10.96.0.50', ports: [Object.spec.ports{port: 80}]}")
	renaming := patching("serviceaccounts", "object.metadata.name == 'a'", "/metadata/name", "'b'")
	namesake := object("v1", "ServiceAccount", "name: b, namespace: team")
	same := soundWorkspace()["chart settings"]
	return map[string]workspace{
		"Helm 4":            {"helm": "4"},
		"another value":     {"chart settings": settings("name: s, namespace: team", "b")},
		"an unknown field":  {"chart settings": same + "\nspec: {}"},
		"the object twice":  {"chart twin": same},
		"a node port":       {"chart service": nodePort("a"), "cluster service": nodePort("other")},
		"a list":            {"chart widget": listedWidget},
		"an upgrade":        {"from": same},
		"a changed upgrade": {"from": settings("name: s, namespace: team", "b")},
		"a frozen upgrade":  {"from": settings("name: s, namespace: team", "b") + frozen},
		"a taken name":      {"cluster settings": same},
		"no namespace":      {"cluster namespace": ""},
		"Pod Security":      {"cluster namespace": team("pod-security.kubernetes.io/warn: restricted")},
		"a smaller maximum": {"crd": widgets("type: integer, maximum: 2")},
		"a wider maximum":   {"crd": widgets("type: integer, maximum: 5")},
		"another scope":     {"crd": crdText("widgets", "Widget", "Cluster", "type: integer")},
		"another kind":      {"crd": crdText("widgets", "Gadget", "Namespaced", "type: integer")},
		"a quota": {"cluster quota": object("v1", "ResourceQuota", "name: q, namespace: team",
			"spec: {hard: {configmaps: '0'}}")},
		"a denying webhook":  {"answer": "/deny"},
		"a patching webhook": {"answer": "/patch", "from": same},
		"a failing webhook":  {"answer": "/crash"},
		"no webhook":         {"cluster webhook": ""},
		"a denying policy":   {"cluster policy": policyOnS("false", false)},
		"an open namespace":  {"cluster policy": unlabelled},
		"a closed namespace": {"cluster policy": unlabelled, "cluster namespace": team("closed: 'yes'")},
		"a met parameter":    {"cluster policy": limited, "cluster limit": settings("name: limit", "a")},
		"an unmet parameter": {"cluster policy": limited, "cluster limit": settings("name: limit", "b")},
		"a role":             {"cluster policy": byRole, "cluster role": reader},
		"no role":            {"cluster policy": byRole},
		"a mutating policy":  {"cluster mutation": resize},
		"a given address":    {"cluster mutation": addressing, "chart rival": lateRival},
		"a given name":       {"cluster mutation": renaming, "chart rival": namesake},
		"a mutation too far": {"cluster mutation": resize, "crd": widgets("type: integer, maximum: 5")},
	}
}

// resizing gives each Widget the size 7.
func resizing(inPolicy, inBinding string) string {
	return joined(
		object(admission, "MutatingAdmissionPolicy", "name: m", "spec: {"+inPolicy+"reinvocationPolicy: Never,",
			`  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: ["*"],`,
			"    resources: [widgets]}]},",
			`  mutations: [{patchType: ApplyConfiguration,`,
			`    applyConfiguration: {expression: "Object{spec: Object.spec{size: 7}}"}}]}`),
		object(admission, "MutatingAdmissionPolicyBinding", "name: m", "spec: {"+inBinding+"policyName: m}"))
}

// patching replaces a field of the new objects of a core resource that fit a condition.
func patching(resource, condition, path, value string) string {
	return joined(
		object(admission, "MutatingAdmissionPolicy", "name: m", "spec: {reinvocationPolicy: Never,",
			`  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE],`,
			"    resources: ["+resource+"]}]},",
			fmt.Sprintf(`  matchConditions: [{name: fits, expression: %q}],`, condition),
			fmt.Sprintf(`  mutations: [{patchType: JSONPatch, jsonPatch: {expression: %q}}]}`,
				fmt.Sprintf("[JSONPatch{op: 'replace', path: '%s', value: %s}]", path, value))),
		object(admission, "MutatingAdmissionPolicyBinding", "name: m", "spec: {policyName: m}"))
}

const listedWidget = `apiVersion: v1
kind: List
items: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 3, colour: red}}]`

func TestShuffledEditsGiveTheirColdResults(t *testing.T) {
	t.Parallel()
	var answer atomic.Value
	webhook := &operator{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = answer.Load().(string)
		webhook.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	all, dir, warm, cold := edits(), t.TempDir(), newSession(t), map[string]string{}
	check := func(names ...string) {
		edited := soundWorkspace()
		for _, name := range names {
			maps.Copy(edited, all[name])
		}
		answer.Store(edited["answer"])
		request, key := edited.plan(t, dir, server.URL), fmt.Sprint(edited)
		if cold[key] == "" {
			fresh := newSession(t)
			cold[key] = asJSON(t, withDetailsSorted(fresh.Run(t.Context(), request)[0]))
			must(t, fresh.pool.Close())
		}
		if got := asJSON(t, withDetailsSorted(warm.Run(t.Context(), request)[0])); got != cold[key] {
			t.Errorf("with %q:\nwarm %s\ncold %s", names, got, cold[key])
		}
	}
	check()
	names := slices.Sorted(maps.Keys(all))
	for seed := range *editSeeds {
		random := rand.New(rand.NewPCG(seed, 0))
		// In its second round each edit meets what all the others have left.
		for round := range 3 {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			for _, name := range names {
				if round < 2 {
					check(name)
				} else {
					check(names[random.IntN(len(names))], names[random.IntN(len(names))], name)
				}
			}
		}
	}
	if kinds := len(slices.Compact(slices.Sorted(maps.Values(cold)))); kinds < len(names)*2/3 {
		t.Errorf("%d edits gave only %d different results", len(names), kinds)
	}
	if recalled := warm.pool.Recalled(); recalled < 3*len(names) || warm.boots > int(*editSeeds) {
		t.Errorf("%d sandboxes recalled %d writes, so the test shows little of that", warm.boots, recalled)
	}
}

func TestASaveAsksOnlyForWhatItChanged(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(&operator{t: t})
	t.Cleanup(server.Close)
	for _, helm := range []string{"3", "4"} {
		session, dir, saved := newSession(t), t.TempDir(), soundWorkspace()
		saved["helm"] = helm
		// The webhook is of the Service's API group, so that is always asked for.
		objects := len(saved.parts("chart")) - 1
		for _, step := range []struct {
			value    string
			recalled int
		}{{"a", 0}, {"a", objects}, {"b", objects - 1}} {
			before := session.pool.Recalled()
			saved["chart settings"] = settings("name: s, namespace: team", step.value)
			result := session.check(t, saved.plan(t, dir, server.URL))
			if got := session.pool.Recalled() - before; got != step.recalled || faults(result) != "" {
				t.Errorf("Helm %s recalled %d writes, want %d: %s", helm, got, step.recalled, asJSON(t, result))
			}
		}
	}
}
