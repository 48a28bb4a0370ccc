package judge_test

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/plan"
)

const (
	reader = "Deployment web {spec: {template: {spec: {containers: [{name: app, image: app, " +
		"envFrom: [{secretRef: {name: login}}]}]}}}}"
	readerField = " Deployment demo/web spec.template.spec.containers[0].envFrom[0].secretRef.name"
	ofContainer = " Pod demo/once spec.containers[0]."
)

var remover = finding.Object{Kind: "Job", Name: "remove"}

var listed = set(func(e *evidence.Evidence) { e.Listed = true })

// awaited has Helm wait for the request before it.
var awaited = set(func(e *evidence.Evidence) {
	last := e.Journal[len(e.Journal)-1]
	e.Journal = append(e.Journal, &evidence.Entry{
		Object: last.Object, Verb: evidence.VerbAwait, Outcome: evidence.Done,
	})
})

// lacks makes a lack of the last reference of the request before it.
func lacks(lack evidence.Lack) set {
	return func(e *evidence.Evidence) {
		lack.Entry = len(e.Journal) - 1
		references := workload.References(e.Journal[lack.Entry].Stated)
		if lack.Reference = references[len(references)-1]; lack.Cause == "" {
			lack.Cause = evidence.Nowhere
		}
		e.Needs.Lacks = append(e.Needs.Lacks, lack)
	}
}

func binding(subjects string) request {
	return write("ClusterRoleBinding agent {roleRef: {kind: ClusterRole, name: view}, subjects: [" + subjects +
		"{kind: ServiceAccount, namespace: demo, name: agent}]}")
}

func container(fields string) request {
	return write("Pod once {spec: {containers: [{name: app, image: app, " + fields + "}]}}")
}

func values(found evidence.Values) set { return func(e *evidence.Evidence) { e.Values = found } }

func statefulSet(name, image string) string {
	return "StatefulSet " + name + " {spec: {volumeClaimTemplates: [{metadata: {name: data}}], " +
		"template: {spec: {containers: [{name: db, image: '" + image + "'}]}}}}"
}

var regenerated = values(evidence.Values{Regenerated: []evidence.Regenerated{{Key: "root"}}})

// database has the password read by the container of that name.
func database(reader string) request {
	text := strings.Replace(`StatefulSet db {spec: {volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {
		containers: [{name: db, volumeMounts: [{name: data}], image: db}, {name: exporter, image: exporter}]}}}}`,
		"image: "+reader, "image: db, env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: root}}}]", 1)
	return write(text).over(text)
}

var newClaim = submit(statefulSet("primary", "db:2")).with(func(r *request) {
	r.Sent = object("PersistentVolumeClaim data-primary-0").Stated
})

var harmCases = []ruleCase{
	when("a Secret that is nowhere", write(reader), lacks(evidence.Lack{})).
		finds("warning broken-reference"+readerField, "neither the release nor the cluster", "cannot start"),
	when("an awaited Pod without it", write(reader), lacks(evidence.Lack{IsAwaited: true})).
		finds("error endless-wait"+readerField, "Helm would wait and time out"),
	when("the same where another release may bring it", listed, write(reader), lacks(evidence.Lack{IsAwaited: true})).
		finds("warning broken-reference" + readerField),
	when("a Secret for the user to supply", write(reader), lacks(evidence.Lack{IsAwaited: true, IsUnsure: true})).
		finds("note broken-reference"+readerField, "--objects"),
	when("a slip on a blank cluster", write(reader), lacks(evidence.Lack{IsUnsure: true, Twin: "logins"})).
		finds("warning broken-reference"+readerField, "has logins"),
	when("a like name that the user chose", write(reader),
		lacks(evidence.Lack{IsUnsure: true, IsGiven: true, Twin: "logins"})).
		finds("note broken-reference" + readerField),
	when("a Secret that an operator might make", write(reader), lacks(evidence.Lack{Maker: "an operator"})).
		finds("note broken-reference"+readerField, "unless an operator adds it"),
	when("a binding of nobody", binding(""), lacks(evidence.Lack{})).
		finds("warning broken-reference ClusterRoleBinding agent subjects[0].name"),
	when("a binding with a spare subject", binding("{kind: Group, name: support}, "), lacks(evidence.Lack{})).
		finds("note broken-reference ClusterRoleBinding agent subjects[1].name"),

	when("a sound container", container(`securityContext: {runAsUser: 0}, resources: {limits: {memory: 1Mi}},
		env: [{name: A, value: "$$(B) $(date)"}, {name: B, value: $(A)}], volumeMounts: [{name: v, subPathExpr: $(B)}],
		ports: [{name: http}], readinessProbe: {httpGet: {port: http}}, livenessProbe: {tcpSocket: {port: 81}}`)),
	when("root as non-root", container("securityContext: {runAsUser: 0, runAsNonRoot: true}")).
		finds("warning broken-container" + ofContainer + "securityContext.runAsUser"),
	when("the same, mended by a policy", container("securityContext: {runAsUser: 0, runAsNonRoot: true}").
		with(func(r *request) { r.Stored = container("").Stated })),
	when("an image without its tag", write("Pod once {spec: {containers: [{name: app, image: 'app:'}]}}")).
		finds("warning broken-container"+ofContainer+"image", "no valid name"),
	when("memory without a unit", container("resources: {limits: {memory: 512}}")).
		finds("warning broken-container"+ofContainer+"resources.limits.memory", "512 bytes"),
	when("a variable that comes later", container("env: [{name: A, value: $(B)}, {name: B}]")).
		finds("warning broken-container"+ofContainer+"env[0].value", "move B ahead of A"),
	when("one that envFrom may have", container("env: [{name: A, value: $(B)}, {name: B}], envFrom: [{prefix: X}]")).
		finds("note broken-container" + ofContainer + "env[0].value"),
	when("a subPathExpr without its variable", container("volumeMounts: [{name: v, subPathExpr: $(POD)}]")).
		finds("warning broken-container" + ofContainer + "volumeMounts[0].subPathExpr"),
	when("another container's resources",
		container("env: [{name: A, valueFrom: {resourceFieldRef: {containerName: b}}}]")).
		finds("warning broken-container" + ofContainer + "env[0].valueFrom.resourceFieldRef.containerName"),
	when("a probe's port", container("livenessProbe: {httpGet: {port: http}}")).
		finds("warning broken-reference"+ofContainer+"livenessProbe.httpGet.port", "never runs"),
	when("an awaited Pod that a webhook may mend", container("resources: {limits: {memory: 1}}").seenBy(mender),
		awaited).
		finds("warning broken-container"+ofContainer+"resources.limits.memory", "might mend").
		finds("note webhook-not-called"),

	when("a renamed StatefulSet", write(statefulSet("primary", "db:2")), remove(statefulSet("db", "db:1")), newClaim).
		finds("warning lost-on-upgrade StatefulSet demo/primary metadata.name", "data-db-0"),
	when("one whose claims are ready", write(statefulSet("primary", "db:2")), remove(statefulSet("db", "db:1"))),
	when("one of another program", write(statefulSet("primary", "db:2")), remove(statefulSet("db", "cache")), newClaim),
	when("one of another publisher's", write(statefulSet("primary", "acme/db")), remove(statefulSet("old", "other/db")),
		newClaim),
	when("a Deployment that leaves its claim", write(statefulSet("primary", "db:2")), newClaim,
		remove(`Deployment db {spec: {template: {spec: {
			containers: [{name: db, image: db}], volumes: [{name: v, persistentVolumeClaim: {claimName: kept}}]}}}}`)).
		finds("warning lost-on-upgrade StatefulSet demo/primary metadata.name", "Deployment db", "is in kept"),
	when("a database's password under a plain key", write("Secret login"), regenerated, database("db")).
		finds("warning lost-on-upgrade Secret demo/login data.root", "StatefulSet demo/db"),
	when("one that only a sidecar reads", write("Secret login"), regenerated, database("exporter")).
		finds("note lost-on-upgrade Secret demo/login data.root"),
	when("fewer replicas, as stated",
		write("Deployment web {spec: {replicas: 2}}").over("Deployment web {spec: {replicas: 6}}")),
	when("stated replicas beside an autoscaler",
		write("Deployment web {spec: {replicas: 2}}").over("Deployment web {spec: {replicas: 6}}"),
		write(`HorizontalPodAutoscaler web {apiVersion: autoscaling/v2,
			spec: {
scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
}}`).over("HorizontalPodAutoscaler web")).
		finds("warning lost-on-upgrade Deployment demo/web spec.replicas", "undoes the work"),
	when("one value dropped of many", values(evidence.Values{Forgotten: paths("debug"), GivenAgain: 4})).
		finds("note lost-on-upgrade", "debug"),
	when("a key that survives", write("Secret env"), loses(evidence.Loss{Survivors: paths("stringData.PROXY")})).
		finds("warning kept-on-upgrade Secret demo/env stringData.PROXY", "use data"),
	when("an immutable change behind a hook", write(web).refused(refusal.Immutable, "spec.selector", "is immutable"),
		set(func(e *evidence.Evidence) {
			e.Needs.Deleters = map[int]evidence.Deleter{0: {Hook: remover, IsSure: true}}
		})).
		finds("note immutable-field Deployment demo/web spec.selector", "only if hook Job remove"),
	when("one behind a hook of unknown rights", write(web).refused(refusal.Immutable, "spec.selector", "is immutable"),
		set(func(e *evidence.Evidence) { e.Needs.Deleters = map[int]evidence.Deleter{0: {Hook: remover}} })).
		finds("error immutable-field Deployment demo/web spec.selector", "is not known"),
	when("the default account, no longer stated", write("Pod once {spec: {serviceAccountName: default}}"),
		loses(evidence.Loss{Survivors: paths("spec.serviceAccountName")})),

	when("an unread value", values(evidence.Values{Unused: []evidence.UnusedValue{
		{Setting: evidence.Setting{Path: path("tag")}, Nearest: path("image.tag")},
		{Setting: evidence.Setting{Path: path("replica")}, Nearest: path("replicas"), IsShared: true},
		{Setting: evidence.Setting{Path: path("port")}, Nearest: path("service.port"), IsShared: true},
		{Setting: evidence.Setting{Path: path("global.zone")}, IsShared: true},
	}})).finds("warning unused-value tag", "did you mean image.tag").finds("warning unused-value replica").
		finds("note unused-value", "port, global.zone"),
	when("a key that joined values repeat", values(evidence.Values{Repeated: []evidence.Setting{
		{Path: path("workers"), File: plan.MadeUp("the values of Application shop")},
	}})).finds("note duplicate-key workers"),
	when("a number for %d", write("ConfigMap settings"), values(evidence.Values{Mangled: []evidence.Mangled{
		{Field: path("data.port"), Rendered: "%!d(float64=80)"},
	}})).finds("warning mangled-value ConfigMap demo/settings data.port", "%!d(float64…)"),
}
