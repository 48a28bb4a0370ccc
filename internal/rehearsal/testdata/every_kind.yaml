# An object of each resettable resource. Those that act on other objects would change the verdict
# of another scenario if the server remembered them.
apiVersion: v1
kind: Namespace
metadata: {name: extra}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: other}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: s}
---
apiVersion: v1
kind: Service
metadata: {name: taken}
spec: {type: NodePort, clusterIP: 10.96.0.77, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: taken}
---
apiVersion: v1
kind: LimitRange
metadata: {name: s}
spec: {limits: [{type: Container, min: {cpu: 10m}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: s}
spec: {hard: {services: "1"}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: s}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /s}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: p}
spec: {priorityClassName: s, runtimeClassName: s, containers: [{name: c, image: c}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: s}
spec:
  selector: {matchLabels: {app: s}}
  template: {metadata: {labels: {app: s}}, spec: {containers: [{name: c, image: c}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: s}
spec:
  selector: {matchLabels: {app: s}}
  template: {metadata: {labels: {app: s}}, spec: {containers: [{name: c, image: c}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: s}
spec:
  selector: {matchLabels: {app: s}}
  template: {metadata: {labels: {app: s}}, spec: {containers: [{name: c, image: c}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: s}
spec:
  serviceName: s
  selector: {matchLabels: {app: s}}
  template: {metadata: {labels: {app: s}}, spec: {containers: [{name: c, image: c}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: s}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: s}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: s}
spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: s}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: s}
spec: {minAvailable: 1, selector: {matchLabels: {app: s}}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: s}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: s}
spec: {controller: example.com/s}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: s}
spec: {ingressClassName: s, defaultBackend: {service: {name: taken, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: s}
spec: {podSelector: {}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: s}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: s, annotations: {helm.sh/hook: pre-install}}
value: 1
globalDefault: true
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: s, annotations: {helm.sh/hook: pre-install}}
handler: s
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: s.example.com}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: s, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: s.example.com
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: s}
webhooks:
  - name: s.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: taken, namespace: default}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: s}
webhooks:
  - name: s.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: taken, namespace: default}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: s}
spec:
  validations: [{expression: "false"}]
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: s}
spec: {policyName: s, validationActions: [Deny]}

---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.org}
spec:
  group: metrics.example.org
  version: v1
  groupPriorityMinimum: 1
  versionPriority: 1
  service: {name: taken, namespace: default}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: p}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps], resourceNames: [s]}]
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{data: {'x x': 'invalid'}}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: p}
spec: {policyName: p}
