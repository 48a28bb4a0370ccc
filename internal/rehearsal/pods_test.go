package rehearsal

import (
	"cmp"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/render"
)

const (
	passes     = ""
	warns      = "warning pod-refused"
	timesOut   = "error pod-refused"
	neverEnds  = "error endless-wait"
	hostAccess = "hostPID: true, "
)

// runs is a workload called web. Each of the parts is fields, and ends in a comma.
func runs(kind, spec, podSpec string) string {
	return object("apps/v1", kind, "name: web", "spec: {"+spec+"selector: {matchLabels: {app: web}}, template: {",
		"  metadata: {labels: {app: web}}, spec: {"+podSpec+"containers: [{name: c, image: c}]}}}")
}

func job(metadata, spec, podSpec string) string {
	return object("batch/v1", "Job", metadata,
		"spec: {"+spec+"template: {spec: {"+podSpec+"restartPolicy: Never, containers: [{name: c, image: c}]}}}")
}

func quota(hard string) string {
	return object("v1", "ResourceQuota", "name: q", "spec: {hard: {"+hard+"}}")
}

func policyOn(resource, expression string) string {
	return joined(
		object(admission, "ValidatingAdmissionPolicy", "name: p", "spec:",
			`  validations: [{expression: "`+expression+`"}]`, "  matchConstraints:", "    resourceRules:",
			`      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [`+resource+"]}"),
		object(admission, "ValidatingAdmissionPolicyBinding", "name: p",
			"spec: {policyName: p, validationActions: [Deny]}"))
}

func webhookOn(kind, resource string) string {
	return object(admission, kind+"WebhookConfiguration", "name: w", "webhooks:",
		"  - {name: w.example.com, admissionReviewVersions: [v1], sideEffects: None,",
		"     clientConfig: {service: {name: w, namespace: default}},",
		`     rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [`+resource+"]}]}")
}

func joined(documents ...string) string {
	return strings.Join(documents, "\n---\n")
}

type podCase struct {
	assumed, from, chart string
	// options gain --wait.
	options render.Options
	// helm4 is set where it differs from want.
	want  string
	helm4 *string
}

func (c podCase) run(t *testing.T, session *countedSession) {
	for helm, want := range map[int]string{3: c.want, 4: *cmp.Or(c.helm4, &c.want)} {
		s := scenario{chart: templates(c.chart), assumed: c.assumed, helm: helm}
		if c.from != "" {
			s.from = templates(c.from)
		}
		request := s.request(t)
		options := &request.Ops[len(request.Ops)-1].Release.Options
		*options = c.options
		options.Wait = true
		result := session.check(t, request)
		var got []string
		for _, f := range result.Findings {
			if f.Severity != finding.Note {
				got = append(got, string(f.Severity)+" "+f.Rule)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("Helm %d: want %q, got %s", helm, want, asJSON(t, result))
		}
	}
}

func runPodCases(t *testing.T, cases map[string]podCase) {
	session := newSession(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.run(t, session) })
	}
}

func TestPodsComeAsControllersMakeThem(t *testing.T) {
	web := runs("Deployment", "", "")
	nightly := object("batch/v1", "CronJob", "name: nightly", "spec: {schedule: '@daily', jobTemplate: {spec: {",
		"  template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}}")
	const isController = "request.userInfo.username.endsWith(':replicaset-controller') && " +
		"'system:serviceaccounts:kube-system' in request.userInfo.groups"
	const isAdmin = "'system:masters' in request.userInfo.groups"
	runPodCases(t, map[string]podCase{
		"under its account":   {assumed: policyOn("pods", isController), chart: web, want: passes},
		"as no administrator": {assumed: policyOn("pods", isAdmin), chart: web, want: timesOut},
		"with generateName": {
			assumed: policyOn("pods", "object.metadata.generateName.startsWith('web-')"), chart: web, want: passes,
		},
		"through a ReplicaSet": {assumed: policyOn("replicasets", "false"), chart: web, want: timesOut},
		"through a revision": {
			assumed: policyOn("controllerrevisions", "false"), chart: runs("StatefulSet", "", ""), want: timesOut,
		},
		"through a Job":             {assumed: policyOn("jobs", "false"), chart: nightly, want: warns},
		"with a ReplicaSet's quota": {assumed: quota("count/replicasets.apps: 0"), chart: web, want: timesOut},
	})
}

func TestAnEndedPodFreesItsQuota(t *testing.T) {
	web, hookJob := runs("Deployment", "", ""), job("name: j"+earlyHook, "", "")
	runPodCases(t, map[string]podCase{
		"a hook Pod":         {assumed: quota("pods: 1"), chart: joined(pod("name: p"+earlyHook), web), want: passes},
		"a hook Job":         {assumed: quota("pods: 1"), chart: joined(hookJob, web), want: passes},
		"but not its number": {assumed: quota("count/pods: 1"), chart: joined(hookJob, web), want: timesOut},
		"unless it is deleted": {
			assumed: quota("count/pods: 1"), want: passes,
			chart: joined(web, pod("name: p, annotations: {helm.sh/hook: pre-install, "+
				"helm.sh/hook-delete-policy: hook-succeeded}")),
		},
	})
}

func TestARefusedPodIsAnErrorOnlyIfTheWaitWouldNotEnd(t *testing.T) {
	noHostAccess := policyOn("pods", "!has(object.spec.hostPID)")
	node := func(name, spec string) string { return object("v1", "Node", "name: "+name, "spec: {"+spec+"}") }
	const (
		onDelete = "updateStrategy: {type: OnDelete}, "
		tainted  = "taints: [{key: k, effect: NoSchedule}]"
	)
	partitioned := func(at, podSpec string) string {
		return runs("StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: "+at+"}}, ", podSpec)
	}
	stuck := object("batch/v1", "Job", "name: j", "status: {startTime: '2020-01-01T00:00:00Z'}",
		"spec: {completions: 1, manualSelector: true, selector: {matchLabels: {a: b}},",
		"  template: {metadata: {labels: {a: b}},",
		"  spec: {hostPID: true, restartPolicy: Never, containers: [{name: c, image: c}]}}}")
	agent, forJobs := runs("DaemonSet", "", hostAccess), render.Options{WaitForJobs: true}
	runPodCases(t, map[string]podCase{
		"three of four replicas": {
			assumed: quota("pods: 3"), chart: runs("Deployment", "replicas: 4, ", ""),
			want: warns, helm4: new(timesOut),
		},
		"three of four with the legacy wait": {
			assumed: quota("pods: 3"), chart: runs("Deployment", "replicas: 4, ", ""),
			options: render.Options{LegacyWait: true}, want: warns,
		},
		"two of four replicas": {
			assumed: quota("pods: 2"), chart: runs("Deployment", "replicas: 4, ", ""), want: timesOut,
		},
		"all behind the partition": {
			assumed: noHostAccess, from: partitioned("0", ""), chart: partitioned("2", hostAccess), want: warns,
		},
		"one before the partition": {
			assumed: noHostAccess, from: partitioned("0", ""), chart: partitioned("1", hostAccess), want: timesOut,
		},
		"a DaemonSet with a node": {assumed: joined(noHostAccess, node("a", "")), chart: agent, want: timesOut},
		"a DaemonSet with none":   {assumed: joined(noHostAccess, node("a", tainted)), chart: agent, want: warns},
		"a DaemonSet's Pod on each node": {
			assumed: joined(quota("pods: 1"), node("a", ""), node("b", "")), chart: runs("DaemonSet", "", ""),
			want: timesOut,
		},
		"a DaemonSet that keeps its Pods": {
			from: runs("DaemonSet", onDelete, ""), chart: runs("DaemonSet", onDelete, hostAccess),
			want: passes, helm4: new(neverEnds),
		},
		"a Job": {assumed: noHostAccess, chart: job("name: j", "", hostAccess), want: warns},
		"a Job that is waited for": {
			assumed: noHostAccess, chart: job("name: j", "", hostAccess), options: forJobs, want: timesOut,
		},
		"a Job that is stuck": {
			assumed: joined(noHostAccess, stuck), chart: job("name: j", "", hostAccess),
			options: render.Options{WaitForJobs: true, TakeOwnership: true, ServerSide: "false"}, want: timesOut,
		},
		"a Job without completions": {
			assumed: noHostAccess, chart: job("name: j", "parallelism: 2, ", hostAccess), options: forJobs,
			want: warns, helm4: new(timesOut),
		},
		"a suspended Job":  {chart: job("name: j", "suspend: true, ", ""), want: passes, helm4: new(neverEnds)},
		"a suspended hook": {chart: job("name: j"+earlyHook, "suspend: true, ", ""), want: neverEnds},
	})
}

func TestAWebhookExcusesOnlyWhatItCouldMend(t *testing.T) {
	web, metered := runs("Deployment", "", ""), quota("requests.cpu: 1")
	runPodCases(t, map[string]podCase{
		"a missing request": {assumed: joined(metered, webhookOn("Mutating", "pods")), chart: web, want: warns},
		"in the ReplicaSet": {assumed: joined(metered, webhookOn("Mutating", "replicasets")), chart: web, want: warns},
		"by validating":     {assumed: joined(metered, webhookOn("Validating", "pods")), chart: web, want: timesOut},
		"the number of Pods": {
			assumed: joined(quota("pods: 0"), webhookOn("Mutating", "pods")), chart: web, want: timesOut,
		},
		"a suspended hook": {
			assumed: webhookOn("Mutating", "jobs"), chart: job("name: j"+earlyHook, "suspend: true, ", ""),
			want: "warning endless-wait",
		},
	})
}
