package workload

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
)

var violatedLevel = regexp.MustCompile(`PodSecurity "(\w+):([\w.]+)"`)

// PodSecurity explains a refusal by Pod Security admission. The fields are relative to the pod
// spec: first those that offend, then those that are missing. admittedBy is the strictest level
// that admits the Pod. A text that names no level counts as restricted:latest.
func PodSecurity(pod *corev1.Pod, refusalText string) (fields []fieldpath.Path, admittedBy string) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return nil, ""
	}
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Spec)
	if err != nil {
		return nil, ""
	}
	t := trial{evaluator: evaluator, enforced: enforcedLevel(refusalText), spec: spec}
	fields = append(t.offending(), t.missing()...)

	for _, level := range []api.Level{api.LevelRestricted, api.LevelBaseline} {
		if t.admits(level, &pod.ObjectMeta, &pod.Spec) {
			return fields, string(level)
		}
	}
	return fields, string(api.LevelPrivileged)
}

func enforcedLevel(text string) api.LevelVersion {
	enforced := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	if match := violatedLevel.FindStringSubmatch(text); match != nil {
		// For a name that they do not know, these give restricted and latest too.
		enforced.Level, _ = api.ParseLevel(match[1])
		enforced.Version, _ = api.ParseVersion(match[2])
	}
	return enforced
}

// trial finds fields by trying each alone in a Pod that is otherwise sound, since the checks
// themselves name none.
type trial struct {
	evaluator policy.Evaluator
	enforced  api.LevelVersion
	spec      map[string]any
}

func (t trial) admits(level api.Level, metadata *metav1.ObjectMeta, spec *corev1.PodSpec) bool {
	results := t.evaluator.EvaluatePod(api.LevelVersion{Level: level, Version: t.enforced.Version}, metadata, spec)
	return policy.AggregateCheckResults(results).Allowed
}

func (t trial) offending() (fields []fieldpath.Path) {
	for _, pattern := range []string{
		anyContainer + ".securityContext.*",
		anyContainer + ".securityContext.capabilities.*",
		"hostNetwork|hostPID|hostIPC",
		"securityContext.*",
		"volumes.*.*",
		anyContainer + ".ports.*.hostPort",
		anyContainer + ".livenessProbe|readinessProbe|startupProbe.*.host",
		anyContainer + ".lifecycle.*.*.host",
	} {
		for _, path := range expand(t.spec, nil, pattern) {
			value, _ := path.Get(t.spec)
			last := path[len(path)-1].Key
			if last != "capabilities" && last != "name" && t.refusesWith(path, value) {
				fields = append(fields, path)
			}
		}
	}
	return fields
}

func (t trial) missing() (fields []fieldpath.Path) {
	for _, name := range []string{"allowPrivilegeEscalation", "capabilities.drop", "runAsNonRoot", "seccompProfile"} {
		field := fieldpath.Resolve(nil, "securityContext."+name)
		if _, inherited := field.Get(t.spec); inherited {
			continue
		}
		for _, container := range expand(t.spec, nil, anyContainer) {
			path := slices.Concat(container, field)
			if _, stated := path.Get(t.spec); !stated && t.refusesWith(path, nil) {
				fields = append(fields, path)
			}
		}
	}
	return fields
}

func (t trial) refusesWith(path fieldpath.Path, value any) bool {
	sound := map[string]any{
		"os":        t.spec["os"],
		"hostUsers": t.spec["hostUsers"],
		"containers": []any{map[string]any{"securityContext": map[string]any{
			"allowPrivilegeEscalation": false,
			"capabilities":             map[string]any{"drop": []any{"ALL"}},
			"runAsNonRoot":             true,
			"seccompProfile":           map[string]any{"type": string(corev1.SeccompProfileTypeRuntimeDefault)},
		}}},
	}
	if path[0].Key == "initContainers" {
		path = append(fieldpath.Keys("containers"), path[1:]...)
	}
	put(sound, path, value)
	var spec corev1.PodSpec
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(sound, &spec)
	return err == nil && !t.admits(t.enforced.Level, &metav1.ObjectMeta{}, &spec)
}

// put sets a value, making what leads to it. Every index stands for a list's only item.
func put(node any, path fieldpath.Path, value any) any {
	if len(path) == 0 {
		return value
	}
	if path[0].IsIndex {
		item, _ := fieldpath.Path{}.Item(0).Get(node)
		return []any{put(item, path[1:], value)}
	}
	fields, isMap := node.(map[string]any)
	if !isMap {
		fields = map[string]any{}
	}
	fields[path[0].Key] = put(fields[path[0].Key], path[1:], value)
	return fields
}
