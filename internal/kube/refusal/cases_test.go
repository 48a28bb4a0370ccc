package refusal_test

import (
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/refusal"
)

const firstContainer = "spec.template.spec.containers[0]"

func object(apiVersion, kind, namespace, name, rest string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind +
		", metadata: {namespace: '" + namespace + "', name: " + name + "}, " + rest + "}"
}

func deployment(name, spec, container, pod string) string {
	return object("apps/v1", "Deployment", "default", name, `spec: {`+spec+` selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {`+pod+` containers: [{name: web, image: web, `+container+`}]}}}`)
}

func pod(namespace, spec, container string) string {
	return object("v1", "Pod", namespace, "probe",
		"spec: {"+spec+" containers: [{name: web, image: web, "+container+"}]}")
}

func widget(spec string) string {
	return object("example.com/v1", "Widget", "default", "first", "spec: {"+spec+"}")
}

func definition(kind, spec string) string {
	plural := strings.ToLower(kind) + "s"
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural+".example.com",
		`spec: {group: example.com, scope: Namespaced, names: {kind: `+kind+`, plural: `+plural+`},
  versions: [{name: v1,
  served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {`+spec+`}}}}}]}`)
}

const rbac = "rbac.authorization.k8s.io"

var existingObjects = []string{
	definition("Widget", `type: object,
  x-kubernetes-validations: [{rule: "!has(self.minSize) || self.minSize < 5", message: minSize is too great}],
  properties: {size: {type: integer}, minSize: {type: integer}, tier: {type: string, enum: [small, large]},
    port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]},
    parts: {type: array, items: {type: object, properties: {count: {type: integer, format: int32, maximum: 9}}}}}`),
	deployment("web", "replicas: 2,", "", ""),
	object("v1", "Service", "default", "web", "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}"),
	object("v1", "Service", "default", "inner", "spec: {ports: [{port: 80}]}"),
	object("v1", "Secret", "default", "fixed", "immutable: true, stringData: {a: b}"),
	`{apiVersion: v1, kind: Namespace,
  metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: baseline}}}`,
	object("v1", "ServiceAccount", "strict", "runner", ""),
	object("v1", "LimitRange", "strict", "caps", "spec: {limits: [{type: Container, max: {cpu: 1}}]}"),
	object(rbac+"/v1", "Role", "default", "roles",
		"rules: [{apiGroups: ["+rbac+"], resources: [roles], verbs: [create]}]"),
	object(rbac+"/v1", "RoleBinding", "default", "roles",
		"roleRef: {apiGroup: "+rbac+", kind: Role, name: roles}, subjects: [{kind: User, name: dev}]"),
}

var realCases = []struct {
	name, object, user string
	since              int
	verbs              []verb
	want               []want
}{
	{name: "wrong type in a custom resource", verbs: []verb{create}, object: widget("size: large"),
		want: []want{{path: "spec.size", text: "spec.size must be an integer, not a string"}}},
	{name: "wrong type in a custom resource", verbs: []verb{apply}, object: widget("size: large"),
		want: []want{{path: "spec.size", text: "not a string", masks: true}}},
	{name: "int or string", verbs: []verb{create}, object: widget("port: true"),
		want: []want{{path: "spec.port", text: "must be an integer or a string, not a boolean"}}},
	{name: "decimal for an integer", verbs: []verb{create}, object: widget("parts: [{count: 1}, {count: 1.5}]"),
		want: []want{{path: "spec.parts[1].count", text: "must be an integer, not a decimal number"}}},
	{name: "boolean for an integer", verbs: []verb{create}, object: widget("parts: [{count: 1}, {count: true}]"),
		want: []want{{path: "spec.parts[1].count", text: "must be an integer, not a boolean"}}},
	{name: "bound in a list", verbs: []verb{create, apply}, object: widget("parts: [{count: 1}, {count: 12}]"),
		want: []want{{path: "spec.parts[1].count", text: "should be less than or equal to 9"}}},
	{name: "enum", verbs: []verb{create}, object: widget("tier: huge"),
		want: []want{{path: "spec.tier",
			text: `spec.tier: Unsupported value: "huge": supported values: "small", "large"`}}},
	{name: "CEL rule", since: 25, verbs: []verb{create}, object: widget("minSize: 7"),
		want: []want{{path: "spec", text: "spec: minSize is too great"}}},
	{name: "unknown field", verbs: []verb{apply}, object: widget("quota: 1"),
		want: []want{{kind: refusal.UnknownField, path: "spec.quota", masks: true}}},
	{name: "label that is no string", verbs: []verb{create},
		object: `{apiVersion: example.com/v1, kind: Widget,
  metadata: {name: first, namespace: default, labels: {a.b/c: 1}}}`,
		want: []want{{path: "metadata.labels[a.b/c]", text: "must be a string, not an integer", masks: true}}},
	{name: "several wrong types", verbs: []verb{create, apply, patch},
		object: deployment("web", "replicas: two,",
			"env: [{name: A, value: a}, {name: B, value: true}], resources: {limits: {cpu: lots}}", ""),
		want: []want{
			{path: "spec.replicas", text: "must be an integer, not a string", masks: true},
			{path: firstContainer + ".env[1].value", text: "must be a string, not a boolean", masks: true},
			{path: firstContainer + ".resources.limits.cpu", text: "must be a quantity", masks: true},
		}},
	{name: "bad quantity", verbs: []verb{create, apply, patch},
		object: deployment("web", "", "resources: {limits: {memory: 1GB}}", ""),
		want:   []want{{path: firstContainer + ".resources.limits.memory", text: "must be a quantity", masks: true}}},
	{name: "map for a list", verbs: []verb{create, apply, patch}, object: deployment("web", "", "env: {A: b}", ""),
		want: []want{{path: firstContainer + ".env", text: "must be a list, not an object", masks: true}}},
	{name: "bad base64", verbs: []verb{create, apply, patch},
		object: object("v1", "Secret", "default", "fixed", "data: {pin: 'not base64!'}"),
		want:   []want{{path: "data.pin", text: "must be base64", masks: true}}},
	{name: "repeated list key", verbs: []verb{apply},
		object: deployment("new", "", "env: [{name: A}, {name: B}, {name: A}]", ""),
		want:   []want{{path: firstContainer + ".env[2]", text: `duplicate entries for key [name="A"]`, masks: true}}},
	{name: "bad label in selector and template", verbs: []verb{create},
		object: strings.ReplaceAll(deployment("new", "", "", ""), "app: web", "app: a+b"),
		want:   []want{{text: `"a+b"`, pathEnd: "abels.app"}}},
	{name: "no selector", verbs: []verb{create},
		object: strings.Replace(deployment("new", "", "", ""),
			"selector: {matchLabels: {app: web}},", "", 1),
		want: []want{{path: "spec.selector", text: "Required value"}}},
	{name: "mount without a volume", verbs: []verb{create},
		object: deployment("new", "", "volumeMounts: [{name: uploads, mountPath: /a}]", ""),
		want:   []want{{path: firstContainer + ".volumeMounts[0].name", text: `Not found: "uploads"`}}},
	{name: "mount of a faulty volume", verbs: []verb{create},
		object: deployment("new", "", "volumeMounts: [{name: uploads, mountPath: /a}]",
			"volumes: [{name: uploads, secret: {}}],"),
		want: []want{{path: "spec.template.spec.volumes[0].secret.secretName", text: "Required value"}}},
	{name: "request over its limit", verbs: []verb{create},
		object: deployment("new", "", "resources: {requests: {cpu: 2, memory: 2}, limits: {cpu: 1}}", ""),
		want:   []want{{path: firstContainer + ".resources.requests.cpu", text: "cpu limit"}}},
	{name: "long Job name", verbs: []verb{create},
		object: object("batch/v1", "Job", "default", strings.Repeat("j", 64),
			"spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}"),
		want: []want{{path: "metadata.name", text: "metadata.name: must be no more than 63"}}},
	{name: "schema without a type", verbs: []verb{create},
		object: definition("Gadget", "type: object, properties: {size: {}}"),
		want: []want{{path: "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size.type",
			text: "Required value"}}},
	{name: "bad key of a Secret", verbs: []verb{create},
		object: object("v1", "Secret", "default", "new", "stringData: {'a b': c}"),
		want:   []want{{path: "stringData.a b", text: "a valid config key"}}},
	{name: "taken node port", verbs: []verb{create}, since: 25,
		object: object("v1", "Service", "default", "new",
			"spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}"),
		want: []want{{path: "spec.ports[0].nodePort", text: "30080"}}},
	{name: "changed selector", verbs: []verb{patch},
		object: strings.ReplaceAll(deployment("web", "", "", ""), "app: web", "app: api"),
		want:   []want{{kind: refusal.Immutable, path: "spec.selector", text: "spec.selector: field is immutable"}}},
	{name: "Service becomes headless", verbs: []verb{patch},
		object: object("v1", "Service", "default", "inner", "spec: {clusterIP: None}"),
		want:   []want{{kind: refusal.Immutable, path: "spec.clusterIP", text: "may not change once set"}}},
	{name: "immutable Secret", verbs: []verb{patch},
		object: object("v1", "Secret", "default", "fixed", "stringData: {a: c}"),
		want:   []want{{kind: refusal.Immutable, path: "stringData", text: "immutable"}}},
	{name: "one conflict", verbs: []verb{apply}, object: deployment("web", "replicas: 3,", "", ""),
		want: []want{{kind: refusal.Conflict, path: "spec.replicas", text: "conflict", subject: "kubectl"}}},
	{name: "two conflicts", verbs: []verb{apply},
		object: deployment("web", "replicas: 3,", "imagePullPolicy: Never", ""),
		want: []want{
			{kind: refusal.Conflict, path: "spec.replicas", subject: "kubectl"},
			{kind: refusal.Conflict, path: firstContainer + ".imagePullPolicy", subject: "kubectl"},
		}},
	{name: "taken name", verbs: []verb{create}, object: deployment("web", "", "", ""),
		want: []want{{kind: refusal.AlreadyExists}}},
	{name: "missing namespace", verbs: []verb{create, apply}, object: object("v1", "ConfigMap", "nowhere", "new", ""),
		want: []want{{kind: refusal.MissingNamespace, path: "metadata.namespace", subject: "nowhere"}}},
	{name: "not authorized", verbs: []verb{create, apply}, user: "dev",
		object: object("v1", "ConfigMap", "default", "new", ""),
		want:   []want{{kind: refusal.Denied, text: `resource "configmaps"`}}},
	{name: "escalation", verbs: []verb{create}, user: "dev",
		object: object(rbac+"/v1", "Role", "default", "new",
			"rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}]"),
		want: []want{{kind: refusal.Escalation, path: "rules", text: "leases"}}},
	{name: "Pod Security", since: 23, verbs: []verb{create},
		object: pod("strict", "serviceAccountName: runner, hostPID: true,", ""),
		want:   []want{{kind: refusal.PodSecurity, text: "hostPID=true"}}},
	{name: "LimitRange", verbs: []verb{create},
		object: pod("strict", "serviceAccountName: runner,", "resources: {limits: {cpu: 2}}"),
		want:   []want{{kind: refusal.LimitRange, text: "maximum cpu usage"}}},
	{name: "missing ServiceAccount", verbs: []verb{create}, object: pod("strict", "serviceAccountName: gone,", ""),
		want: []want{{kind: refusal.MissingReference, path: "spec.serviceAccountName",
			subject: "ServiceAccount gone"}}},
	{name: "missing PriorityClass", verbs: []verb{create},
		object: pod("strict", "serviceAccountName: runner, priorityClassName: gone,", ""),
		want: []want{{kind: refusal.MissingReference, path: "spec.priorityClassName",
			subject: "PriorityClass gone"}}},
	{name: "missing RuntimeClass", verbs: []verb{create},
		object: pod("strict", "serviceAccountName: runner, runtimeClassName: gone,", ""),
		want:   []want{{kind: refusal.MissingReference, path: "spec.runtimeClassName", subject: "RuntimeClass gone"}}},
	{name: "large ConfigMap", verbs: []verb{create},
		object: object("v1", "ConfigMap", "default", "new", "data: {a: "+strings.Repeat("x", 1<<20+1)+"}"),
		want:   []want{{path: "data", text: "1048576"}}},
	{name: "large request", verbs: []verb{create},
		object: object("v1", "ConfigMap", "default", "new", "data: {a: "+strings.Repeat("x", 3<<20)+"}"),
		want:   []want{{kind: refusal.TooLarge}}},
}
