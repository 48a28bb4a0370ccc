package workload_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

const template = "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web}]}}"

// parse takes a kind such as "apps/v1 Deployment".
func parse(t *testing.T, kind, rest string) *unstructured.Unstructured {
	t.Helper()
	apiVersion, kind, _ := strings.Cut(kind, " ")
	object := &unstructured.Unstructured{}
	document := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: web, namespace: demo}, %s}",
		apiVersion, kind, rest)
	if err := yaml.Unmarshal([]byte(document), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func of(t *testing.T, kind, spec string) *workload.Workload {
	t.Helper()
	found, err := workload.Of(parse(t, kind, "spec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestOf(t *testing.T) {
	for _, c := range []struct {
		kind, spec, name, label, controller string
		replicas, unavailable               int
	}{
		{"apps/v1 Deployment", "replicas: 3", `web-\w{10}-\w{5}`, "pod-template-hash", "replicaset", 3, 0},
		{"apps/v1 Deployment", "replicas: 4", `web-.*`, "app", "replicaset", 4, 1},
		{"apps/v1 Deployment", "strategy: {type: Recreate}", `web-.*`, "app", "replicaset", 1, 0},
		{"apps/v1 Deployment", "strategy: {rollingUpdate: {maxSurge: 0}}", `web-.*`, "app", "replicaset", 1, 1},
		{"apps/v1 Deployment", "paused: true", `web-.*`, "app", "replicaset", 0, 0},
		{"apps/v1 ReplicaSet", "replicas: 0", `web-\w{5}`, "app", "replicaset", 0, 0},
		{"v1 ReplicationController", "replicas: 2", `web-\w{5}`, "app", "replication", 2, 0},
		{"apps/v1 StatefulSet", "ordinals: {start: 5}", `web-5`, "apps.kubernetes.io/pod-index", "statefulset", 1, 1},
		{"apps/v1 DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 10%}}",
			`web-\w{5}`, "controller-revision-hash", "daemon-set", 1, 0},
		{"apps/v1 DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 0}}", `web-\w{5}`, "app", "daemon-set", 1, 1},
		{"batch/v1 Job", "parallelism: 5, completions: 2, completionMode: Indexed",
			`web-0-\w{5}`, "job-name", "job", 2, 0},
		{"batch/v1 Job", "suspend: true", `web-\w{5}`, "app", "job", 0, 0},
		{"batch/v1beta1 CronJob", "jobTemplate: {spec: {parallelism: 3, " + template + "}}",
			`web-\d{8}-\w{5}`, "job-name", "job", 3, 0},
	} {
		t.Run(c.kind+" "+c.spec, func(t *testing.T) {
			spec := c.spec + ", " + template
			got := of(t, c.kind, spec)
			if got.Replicas != c.replicas || got.Strategy.MaxUnavailable != c.unavailable ||
				got.Controller != "system:serviceaccount:kube-system:"+c.controller+"-controller" {
				t.Errorf("got %d replicas, %+v, from %s", got.Replicas, got.Strategy, got.Controller)
			}
			if pod := got.Pod; !regexp.MustCompile("^"+c.name+"$").MatchString(pod.Name) || pod.Labels[c.label] == "" ||
				pod.Namespace != "demo" || !strings.HasPrefix(pod.Name, pod.GenerateName) || pod.GenerateName == "" ||
				pod.OwnerReferences[0].UID == "" {
				t.Errorf("got %+v", pod.ObjectMeta)
			}
			_, found := got.SpecPath.Child("containers").Get(parse(t, c.kind, "spec: {"+spec+"}").Object)
			if !found || !reflect.DeepEqual(got, of(t, c.kind, spec)) {
				t.Errorf("%v is no pod spec, or a second call differs", got.SpecPath)
			}
		})
	}
	if of(t, "example.com/v1 Deployment", template) != nil {
		t.Error("a custom resource is no workload")
	}
	if _, err := workload.Of(parse(t, "apps/v1 Deployment", "spec: {replicas: two}")); err == nil {
		t.Error("a malformed Deployment gave no error")
	}
}

func TestStatefulSetPod(t *testing.T) {
	got := of(t, "apps/v1 StatefulSet", `serviceName: peers, selector: {matchLabels: {app: web}},
  volumeClaimTemplates: [{metadata: {name: data}}],
  template: {spec: {volumes: [{name: tmp}, {name: data, emptyDir: {}}]}}`)
	pod, claim := got.Pod, got.Claims[0]
	if pod.Spec.Hostname != "web-0" || pod.Spec.Subdomain != "peers" ||
		len(pod.Labels["controller-revision-hash"]) != len("web-")+10 ||
		len(pod.Spec.Volumes) != 2 || pod.Spec.Volumes[1].PersistentVolumeClaim.ClaimName != "data-web-0" ||
		claim.Name != "data-web-0" || claim.Labels["app"] != "web" {
		t.Errorf("got %v and %v", pod, claim)
	}
}

func TestSameTemplate(t *testing.T) {
	deployment := func(spec string) *unstructured.Unstructured {
		return parse(t, "apps/v1 Deployment", "spec: {"+spec+"}")
	}
	if !workload.SameTemplate(deployment(template), deployment("replicas: 2, "+template)) ||
		workload.SameTemplate(deployment(template), deployment(strings.Replace(template, "app: web", "app: api", 1))) ||
		workload.SameTemplate(nil, deployment(template)) {
		t.Error("only the template should count")
	}
}

func TestReferences(t *testing.T) {
	for _, c := range []struct{ kind, content, want string }{
		{"v1 Pod", `spec: {serviceAccountName: a, priorityClassName: p, imagePullSecrets: [{name: i}],
  initContainers: [{envFrom: [{configMapRef: {name: c}}, {secretRef: {name: o, optional: true}}]}],
  volumes: [{projected: {sources: [{secret: {name: s}}]}}, {persistentVolumeClaim: {claimName: v}}]}`,
			"/ConfigMap demo/c, /Secret demo/s, /PersistentVolumeClaim demo/v, " +
				"/ServiceAccount demo/a, scheduling.k8s.io/PriorityClass /p"},
		{"apps/v1 StatefulSet", `spec: {serviceName: s,
  volumeClaimTemplates: [{metadata: {name: d}, spec: {storageClassName: fast}}],
  template: {spec: {serviceAccountName: default, volumes: [{name: d, persistentVolumeClaim: {claimName: d}}]}}}`,
			"storage.k8s.io/StorageClass /fast"},
		{"rbac.authorization.k8s.io/v1 RoleBinding", "roleRef: {kind: ClusterRole, name: r}",
			"rbac.authorization.k8s.io/ClusterRole /r"},
		{"networking.k8s.io/v1 Ingress",
			"spec: {tls: [{secretName: t}], rules: [{http: {paths: [{backend: {service: {name: s}}}]}}]}",
			"/Service demo/s, /Secret demo/t"},
		{"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration",
			"webhooks: [{clientConfig: {service: {namespace: o, name: s}}}]", "/Service o/s"},
		{"apiregistration.k8s.io/v1 APIService", "spec: {service: {namespace: o, name: s}}", "/Service o/s"},
		{"autoscaling/v2 HorizontalPodAutoscaler",
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}",
			"apps/Deployment demo/d"},
		{"v1 PersistentVolumeClaim", `spec: {storageClassName: ""}`, ""},
	} {
		object := parse(t, c.kind, c.content)
		var got []string
		for _, reference := range workload.References(object) {
			got = append(got, reference.Group+"/"+reference.Kind+" "+reference.Namespace+"/"+reference.Name)
			if name, _ := reference.Path.Get(object.Object); name != reference.Name {
				t.Errorf("%v does not lead to %s", reference.Path, reference.Name)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.kind, got, c.want)
		}
	}
}

func TestResources(t *testing.T) {
	pod := of(t, "v1 Pod", `containers: [{name: a, resources: {requests: {cpu: 1}, limits: {memory: 1Gi}}},
  {name: b, resources: {requests: {cpu: 3}}}], initContainers: [{name: i, resources: {limits: {memory: 9Gi}}}]`).Pod
	for refusal, want := range map[string]string{
		"must specify limits.memory for: b":                           "containers[1].resources.limits.memory",
		"exceeded quota: q, requested: requests.cpu=4, used: 0":       "containers[1].resources.requests.cpu",
		"maximum memory usage per Container is 2Gi, but limit is 9Gi": "initContainers[0].resources.limits.memory",
		"something else": "containers[0].resources",
	} {
		if got := workload.Resources(pod, refusal).String(); got != want {
			t.Errorf("%s: got %s", refusal, got)
		}
	}
}

func TestPodSecurity(t *testing.T) {
	const probing = "containers: [{livenessProbe: {tcpSocket: {host: a, port: 1}}}]"
	for _, c := range []struct{ level, spec, fields, admittedBy string }{
		{"baseline:latest", "hostPID: true, volumes: [{name: a, emptyDir: {}}, {name: b, hostPath: {path: /}}], " +
			"containers: [{}, {securityContext: {privileged: true, runAsUser: 0}}]",
			"containers[1].securityContext.privileged hostPID volumes[1].hostPath", "privileged"},
		{"restricted:latest", "securityContext: {seccompProfile: {type: RuntimeDefault}}, " +
			"initContainers: [{securityContext: {runAsNonRoot: true, capabilities: {add: [CHOWN]}}}]",
			"initContainers[0].securityContext.capabilities.add " +
				"initContainers[0].securityContext.allowPrivilegeEscalation " +
				"initContainers[0].securityContext.capabilities.drop", "baseline"},
		{"baseline:v1.34", probing, "containers[0].livenessProbe.tcpSocket.host", "privileged"},
		{"baseline:v1.33", probing, "", "baseline"},
	} {
		text := `violates PodSecurity "` + c.level + `": reasons`
		paths, admittedBy := workload.PodSecurity(of(t, "v1 Pod", c.spec).Pod, text)
		var got []string
		for _, path := range paths {
			got = append(got, path.String())
		}
		if !slices.Equal(got, strings.Fields(c.fields)) || admittedBy != c.admittedBy {
			t.Errorf("%s: got %v, admitted by %s", c.spec, got, admittedBy)
		}
	}
}
