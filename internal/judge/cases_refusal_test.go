package judge_test

import (
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

var (
	badAddress = write("Service web").refused(refusal.Invalid, "spec.clusterIP", "failed to allocate IP")
	noAccount  = submit(web).refusedFor(refusal.MissingReference, "ServiceAccount runner")
	unwatched  = do(evidence.VerbWatch, web).refusedFor(refusal.Denied, "replicasets.apps")
)

// refusalCases are for the rules that explain a refused request.
var refusalCases = []ruleCase{
	when("a sound deploy", write("Secret v1").in(ownRecord), write(web), write("Service web"), submit(web)),

	when("an invalid value", write(web).refused(refusal.Invalid, "spec.replicas", "must be a number, not a string")).
		finds("error invalid-object Deployment demo/web spec.replicas", "must be an integer, not a string"),
	when("an address outside the range", badAddress,
		set(func(e *evidence.Evidence) { e.Cluster.KnowsServiceRange = true })).
		finds("error invalid-object Service demo/web spec.clusterIP", "failed to allocate IP"),
	when("an address outside a guessed range", badAddress).
		finds("note not-checked Service demo/web spec.clusterIP", "range is not known"),

	when("a changed immutable field", write("StatefulSet db {spec: {replicas: 2, serviceName: b}}").
		over("StatefulSet db {spec: {replicas: 1, serviceName: a}}").
		refused(refusal.Immutable, "spec", "updates for fields other than 'replicas' are forbidden")).
		finds("error immutable-field StatefulSet demo/db spec.serviceName", `from "a" to "b"`, "--cascade=orphan"),
	when("another manager's field", helm4, write(web).refusedFor(refusal.Conflict, "kubectl-edit")).
		finds("error field-conflict Deployment demo/web", "kubectl-edit has edited the live object"),

	when("an object created twice", write(web), write(web).refused(refusal.AlreadyExists, "", "already exists")).
		finds("error already-exists Deployment demo/web", "also has it in shop/templates/all.yaml"),
	when("a hook that is left over", write(job).in(preHook).refused(refusal.AlreadyExists, "", "already exists")).
		finds("error already-exists Job demo/setup", "before-hook-creation"),
	when("an object written over another", write("ConfigMap a {data: {k: one}}"), write("ConfigMap a")).
		finds("warning already-exists ConfigMap demo/a metadata.name", "written over another"),
	when("an object written twice alike", write("ConfigMap a"), write("ConfigMap a")),
	when("another release's object", do(render.VerbAdopt, web).refusedFor(refusal.NotOwned, "release other")).
		finds("error not-owned Deployment demo/web metadata.name", "belongs to release other"),
	when("nobody's object", do(render.VerbAdopt, web).refusedFor(refusal.NotOwned, "")).
		finds("error not-owned Deployment demo/web metadata.name", "no Helm release owns it", "release-name=shop"),

	when("no namespace for the release", write("Secret v1").in(ownRecord).refusedFor(refusal.MissingNamespace, "demo")).
		finds("error missing-namespace", `release's namespace "demo"`, "--create-namespace"),
	when("a namespace that is going", write(web).refused(refusal.MissingNamespace, "", "demo is being deleted")).
		finds("error missing-namespace", "the fault is not in the chart"),

	when("a denied write", write(web).refused(refusal.Denied, "", "cannot create")).
		finds("error forbidden Deployment demo/web", "cannot create", "--kube-as-user"),
	when("a denied wait", unwatched).
		finds("error forbidden Deployment demo/web", "fail to wait", "have replicasets.apps granted"),
	when("a denied deletion that Helm ignores", remove(web).ends(evidence.Tolerated)).
		finds("warning forbidden Deployment demo/web", "left behind"),
	when("a record that cannot be updated", write("Secret v1").in(ownRecord).ends(evidence.Tolerated)).
		finds("warning forbidden Secret demo/v1", "stays pending-install"),

	when("a policy's denial", write(web).refusedFor(refusal.Policy, "no-latest")).
		finds("error policy-denied Deployment demo/web", "no-latest"),
	when("a bare Pod over the quota", write(pod).refusedFor(refusal.Quota, "small")).
		finds("error policy-denied Pod demo/once spec.containers[0].resources", "resourcequota small -n demo"),
	when("a bare Pod that may be mended", write(pod).seenBy(mender).refusedFor(refusal.LimitRange, "")).
		finds("warning policy-denied Pod demo/once spec.containers[0].resources", "might have mended").
		finds("note webhook-not-called", "mutating webhook mend.example.com (in mesh)", "Pod demo/once"),
	when("Pods that Helm waits for", submit(web).refused(refusal.PodSecurity, "", `PodSecurity "baseline:latest"`)).
		finds("error pod-refused Deployment demo/web spec.template.spec.hostPID", "time out", "enforce=privileged"),
	when("Pods that nothing waits for", noAccount.ends(evidence.Tolerated)).
		finds("warning pod-refused Deployment demo/web spec.template.spec.serviceAccountName", "add ServiceAccount"),
	when("Pods that are tried again", noAccount.ends(evidence.Postponed), submit(web)),
	when("Pods that may be mended", submit(web).seenBy(mender).refusedFor(refusal.Policy, "sidecar")).
		finds("warning pod-refused Deployment demo/web spec.template.spec", "might have mended").
		finds("note webhook-not-called", "Deployment demo/web"),
	when("Pods that no webhook gets to mend", noAccount.seenBy(mender)).
		finds("error pod-refused Deployment demo/web spec.template.spec.serviceAccountName", "add ServiceAccount").
		finds("note webhook-not-called", "Deployment demo/web"),
	when("Pods whose account was a hook", remove("ServiceAccount runner").in(preHook), noAccount).
		finds("error pod-refused Deployment demo/web spec.template.spec.serviceAccountName", "has removed it by then"),
	when("claims over the quota", submit("StatefulSet db").refusedFor(refusal.Quota, "disk").
		with(func(r *request) { r.Sent = object("PersistentVolumeClaim data").Stated })).
		finds("error pod-refused StatefulSet demo/db spec.volumeClaimTemplates", "its claims would be refused"),

	when("a large object", write("ConfigMap big").refused(refusal.TooLarge, "", "too large to store")).
		finds("error too-large ConfigMap demo/big", "too large to store"),
	when("a large record", write("Secret v1").in(ownRecord).refused(refusal.Invalid, "data", "Too long: 1048576 bytes"),
		set(func(e *evidence.Evidence) {
			e.Output.Files = []render.File{
				{Name: "a"}, {Name: "b", Data: make([]byte, 2000)}, {Name: "charts/c", Data: make([]byte, 3000)},
			}
		})).
		finds("error too-large Secret demo/v1", "the largest are b (2 kB), a (0 kB)"),
}
