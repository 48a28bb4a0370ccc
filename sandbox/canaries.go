package sandbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// canaryName is in the name or namespace of each object that the sandbox keeps for Settle.
	canaryName = "chartcheck-canary"
	canaryMeta = "metadata: {name: chartcheck-canary, namespace: chartcheck-canary}"
	canaryPath = "/api/v1/namespaces/chartcheck-canary/"
	podSpec    = "serviceAccountName: chartcheck-canary, containers: [{name: c, image: c}]"
)

var validatingPolicies = admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")

// IsInternal reports whether an object is one that the sandbox keeps for Settle.
func IsInternal(namespace, name string) bool {
	return namespace == canaryName || strings.Contains(name, canaryName)
}

func resources(group string, names ...string) []schema.GroupResource {
	list := make([]schema.GroupResource, len(names))
	for i, name := range names {
		list[i] = schema.GroupResource{Group: group, Resource: name}
	}
	return list
}

func everything(schema.GroupResource) bool { return true }

func onlyCore(names ...string) func(schema.GroupResource) bool {
	return func(r schema.GroupResource) bool { return r.Group == "" && slices.Contains(names, r.Resource) }
}

// one makes a canary's single object from YAML with a %s for the token.
func one(format string) func(string) []Object {
	return func(token string) []Object { return []Object{literal(format, token)} }
}

func podProbe(spec string) func(string) probe {
	return func(token string) probe {
		spec := strings.ReplaceAll(spec, "TOKEN", token)
		return probe{http.MethodPost, canaryPath + "pods",
			"{apiVersion: v1, kind: Pod, " + canaryMeta + ", spec: {" + podSpec + spec + "}}"}
	}
}

// templateProbe submits a PodTemplate, a kind that a cluster's own policies rarely look at.
func templateProbe(name string) func(string) probe {
	return func(string) probe {
		return probe{http.MethodPost, canaryPath + "podtemplates",
			"{apiVersion: v1, kind: PodTemplate, metadata: {name: " + name + "}, template: {spec: {" + podSpec + "}}}"}
	}
}

// refusedWith takes any other answer than the marked refusal as the end of the wait: then the
// server lacks the plugin, or something else refuses first and always will.
func refusedWith(mark string) func(answer, token string) bool {
	return func(answer, token string) bool {
		return !strings.Contains(answer, mark) || strings.Contains(answer, token)
	}
}

func noLonger(mark string) func(answer, token string) bool {
	return func(answer, _ string) bool { return !strings.Contains(answer, mark) }
}

func admissionCanaries(minor int) []*canary {
	// A mutating policy can cut the other probes short, so its canary comes first.
	return []*canary{mutatingPolicyCanary(minor), {
		watches: resources("apiextensions.k8s.io", "customresourcedefinitions"),
		affects: func(r schema.GroupResource) bool { return !isBuiltIn(r) },
		objects: one(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: probes.chartcheck-canary.invalid, uid: chartcheck-canary},
  spec: {group: chartcheck-canary.invalid, scope: Cluster,
    names: &names {plural: probes, singular: probe, kind: Probe, listKind: ProbeList},
    versions: [{name: v1, served: true, storage: true, deprecated: true, deprecationWarning: %q,
      schema: {openAPIV3Schema: {type: object}}}]},
  status: {acceptedNames: *names, storedVersions: [v1], conditions: [
    {type: NamesAccepted, status: "True", reason: NoConflicts, message: no conflicts found},
    {type: Established, status: "True", reason: InitialNamesAccepted,
      message: the initial names have been accepted}]}}`),
		probe: func(string) probe {
			return probe{http.MethodGet, "/apis/chartcheck-canary.invalid/v1/probes/none", ""}
		},
		seen: strings.Contains,
	}, {
		watches: resources("", "namespaces"), affects: everything, resident: true,
		objects: one(`{apiVersion: v1, kind: Namespace, metadata: {name: chartcheck-canary, labels: {
  pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.%s}}}`),
		probe: podProbe(""), seen: refusedWith("violates PodSecurity"),
	}, {
		watches: resources("", "serviceaccounts"), affects: onlyCore("pods"), resident: true,
		objects: one(`{apiVersion: v1, kind: ServiceAccount, automountServiceAccountToken: false,
  secrets: [{name: s%s}], metadata: {name: chartcheck-canary, namespace: chartcheck-canary,
    annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}}`),
		probe: podProbe(", volumes: [{name: v, secret: {secretName: sTOKEN}}]"),
		seen:  noLonger("does not reference that secret"),
	}, {
		watches: resources("scheduling.k8s.io", "priorityclasses"), affects: onlyCore("pods"), resident: true,
		objects: one(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass,
  metadata: {name: chartcheck-canary}, value: %s}`),
		probe: podProbe(", priorityClassName: chartcheck-canary, priority: 1"),
		seen:  refusedWith("priority admission controller"),
	}, {
		watches: resources("node.k8s.io", "runtimeclasses"), affects: onlyCore("pods"), resident: true,
		objects: one(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: chartcheck-canary},
  handler: none, scheduling: {nodeSelector: {token: %q}}}`),
		probe: podProbe(", runtimeClassName: chartcheck-canary, nodeSelector: {token: other}"),
		seen:  refusedWith("nodeSelector"),
	}, {
		watches: resources("", "limitranges"), affects: onlyCore("pods", "persistentvolumeclaims"), resident: true,
		objects: one(`{apiVersion: v1, kind: LimitRange, ` + canaryMeta + `,
  spec: {limits: [{type: PersistentVolumeClaim, max: {storage: %q}}]}}`),
		probe: func(string) probe {
			return probe{http.MethodPost, canaryPath + "persistentvolumeclaims",
				`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: large},
  spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}}`}
		},
		seen: refusedWith("maximum storage"),
	}, {
		watches: resources("", "resourcequotas"), affects: everything, resident: true,
		objects: one(`{apiVersion: v1, kind: ResourceQuota, ` + canaryMeta + `,
  spec: {hard: &all {count/podtemplates: %q}}, status: {hard: *all, used: *all}}`),
		probe: templateProbe("quota"), seen: refusedWith("exceeded quota"),
	}, storageClassCanary(), validatingPolicyCanary()}
}

func storageClassCanary() *canary {
	return &canary{
		watches: resources("storage.k8s.io", "storageclasses"),
		affects: onlyCore("persistentvolumeclaims"),
		objects: func(token string) []Object {
			return []Object{
				literal(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: chartcheck-canary-%s},
  provisioner: none, allowVolumeExpansion: true}`, token),
				literal(`{apiVersion: v1, kind: PersistentVolumeClaim, `+canaryMeta+`, status: {phase: Bound},
  spec: {storageClassName: chartcheck-canary-%s, accessModes: [ReadWriteOnce],
    resources: {requests: {storage: "1"}}}}`, token),
			}
		},
		probe: func(string) probe {
			return probe{http.MethodPatch, canaryPath + "persistentvolumeclaims/" + canaryName,
				`{"spec":{"resources":{"requests":{"storage":"2"}}}}`}
		},
		seen: noLonger("only dynamically provisioned"),
	}
}

// canaryPolicy returns a policy and its binding that match the PodTemplate named probed alone.
func canaryPolicy(kind, version, name, probed, policySpec, bindingSpec string) []Object {
	const header = "apiVersion: admissionregistration.k8s.io/%s, kind: %s, metadata: {name: %s}"
	return []Object{
		literal("{"+header+`, spec: {%s,
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: chartcheck-canary}},
  resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE],
    resources: [podtemplates], resourceNames: [%s]}]}}}`,
			version, kind, name, policySpec, probed),
		literal("{"+header+", spec: {policyName: %s, %s}}", version, kind+"Binding", name, name, bindingSpec),
	}
}

func validatingPolicyCanary() *canary {
	return &canary{
		watches: resources(admissionv1.GroupName,
			"validatingadmissionpolicies", "validatingadmissionpolicybindings"),
		affects: everything, needs: []schema.GroupVersionResource{validatingPolicies},
		objects: func(token string) []Object {
			return canaryPolicy("ValidatingAdmissionPolicy", "v1", canaryName+"-"+token, "validating",
				`validations: [{expression: "false"}]`, "validationActions: [Warn]")
		},
		probe: templateProbe("validating"), seen: showsTokenOrIsCutShort,
	}
}

func mutatingPolicyCanary(minor int) *canary {
	version := "v1"
	if minor < 36 {
		version = "v1beta1"
	}
	return &canary{
		watches: resources(admissionv1.GroupName, "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
		affects: everything, needs: []schema.GroupVersionResource{
			{Group: admissionv1.GroupName, Version: version, Resource: "mutatingadmissionpolicies"},
		},
		objects: func(token string) []Object {
			return canaryPolicy("MutatingAdmissionPolicy", version, canaryName+"-"+token, "mutating",
				`reinvocationPolicy: Never, matchConditions: [{name: fails, expression: "object.absent == 1"}],
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[]"}}]`, "")
		},
		probe: templateProbe("mutating"), seen: strings.Contains,
	}
}

// showsTokenOrIsCutShort also ends the wait when a mutating policy refuses every probe.
func showsTokenOrIsCutShort(answer, token string) bool {
	return strings.Contains(answer, token) || strings.HasPrefix(answer, "policy '")
}

func paramCanary(resource schema.GroupResource, kind schema.GroupVersionKind, number int) *canary {
	name := fmt.Sprintf("%s-params-%d", canaryName, number)
	return &canary{
		watches: []schema.GroupResource{resource}, affects: everything, due: true,
		needs: []schema.GroupVersionResource{validatingPolicies, resource.WithVersion(kind.Version)},
		objects: func(token string) []Object {
			param := literal(`{apiVersion: %s, kind: %s,
  metadata: {name: chartcheck-canary, namespace: chartcheck-canary, labels: {token: %q}}}`,
				kind.GroupVersion(), kind.Kind, token)
			param.Resource = resource
			return append(canaryPolicy("ValidatingAdmissionPolicy", "v1", name, name,
				fmt.Sprintf(`paramKind: {apiVersion: %s, kind: %s},
  validations: [{expression: "false", messageExpression: string(params.metadata.labels.token)}]`,
					kind.GroupVersion(), kind.Kind),
				"validationActions: [Warn], paramRef: {name: chartcheck-canary, parameterNotFoundAction: Allow}"),
				param)
		},
		probe: templateProbe(name), seen: showsTokenOrIsCutShort,
	}
}

func rightsCanaries() []*canary {
	return []*canary{
		rightsCanary("ClusterRole", "metadata: {name: chartcheck-canary}"), rightsCanary("Role", canaryMeta),
	}
}

func rightsCanary(kind, metadata string) *canary {
	const api = "apiVersion: rbac.authorization.k8s.io/v1"
	plural := strings.ToLower(kind)
	return &canary{
		watches: resources("rbac.authorization.k8s.io", plural+"s", plural+"bindings"),
		objects: func(token string) []Object {
			return []Object{
				literal(`{%s, kind: %s, %s, rules: [{apiGroups: [""], resources: [none], verbs: [v%s]}]}`,
					api, kind, metadata, token),
				literal(`{%s, kind: %sBinding, %s, roleRef: {kind: %[2]s, name: chartcheck-canary},
  subjects: [{kind: User, name: u%[4]s}]}`, api, kind, metadata, token),
			}
		},
		probe: func(token string) probe {
			return probe{http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Sprintf(
				`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
  spec: {user: u%[1]s, resourceAttributes: {namespace: chartcheck-canary, resource: none, verb: v%[1]s}}}`, token)}
		},
		seen: func(answer, _ string) bool { return strings.Contains(answer, `"allowed":true`) },
	}
}
