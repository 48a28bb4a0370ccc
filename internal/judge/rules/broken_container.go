package rules

import (
	"cmp"
	_ "crypto/sha512" // An image's digest parses only if its hash is linked.
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"
	"k8s.io/utils/ptr"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

func brokenContainer() rule {
	return rule{
		name:    "broken-container",
		summary: "The server accepts a container that the kubelet will not start, or not as it was meant.",
		meaning: `It is to run as user 0 and as non-root, its image name does not parse, its memory limit is a few
bytes, or a subPathExpr or a resourceFieldRef names what it does not have. A variable that refers to a later one
gets the reference as text. Where Helm would wait for a Pod that cannot start, it is an endless-wait.`,
		fix: `Change the container as the finding says.`,

		eachEntry: checkContainers,
	}
}

// flaw is a fault of one container. The path starts there.
type flaw struct {
	path         fieldpath.Path
	problem, fix string
	// stops says that the Pod is never ready, and isDoubtful that there may be no fault.
	stops, isDoubtful bool
	// rule is empty for broken-container.
	rule string
}

func checkContainers(e *inquiry, entry *evidence.Entry) (drafts []Draft) {
	if !entry.Did(render.VerbWrite) {
		return nil
	}
	// The paths must be the chart's, and a policy or a patch may have mended or moved a container.
	stated, _ := workload.Of(entry.Stated)
	if stated == nil {
		return nil
	}
	flaws := flawsOf(stated)
	if len(flaws) == 0 {
		return nil
	}
	stored, _ := workload.Of(entry.Stored)
	remaining := flawsOf(cmp.Or(stored, stated))
	for _, found := range flaws {
		isWaitedFor := found.stops && e.isAwaited(entry)
		if !slices.ContainsFunc(remaining, func(other flaw) bool { return other.problem == found.problem }) ||
			!isWaitedFor && e.isMangled(entry, found.path) {
			continue
		}
		draft := about(finding.Warning, entry.Object, found.path, "%s", found.problem).hint("%s", found.fix)
		if draft.Rule = found.rule; found.isDoubtful || stated.Replicas == 0 {
			draft.Severity, draft.KeepsSeverity = finding.Note, true
		} else if isWaitedFor {
			draft.Message += ", and " + e.Terms.Name() + " would wait and time out"
			draft = e.endless(draft, entry)
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

func flawsOf(runs *workload.Workload) (all []flaw) {
	spec := &runs.Pod.Spec
	for _, group := range []struct {
		key        string
		containers []corev1.Container
	}{{"initContainers", spec.InitContainers}, {"containers", spec.Containers}} {
		for i, c := range group.containers {
			for _, found := range slices.Concat(rootFlaws(spec, c), settingFlaws(c), variableFlaws(spec, c),
				portFlaws(c)) {
				found.path = slices.Concat(runs.SpecPath.Child(group.key).Item(i), found.path)
				found.problem = fmt.Sprintf("container %s %s", c.Name, found.problem)
				// A Job ends whether it is ready or not.
				found.stops = found.stops && (found.rule == "" || runs.Completions == 0 && runs.Kind != "Pod")
				all = append(all, found)
			}
		}
	}
	return all
}

func rootFlaws(spec *corev1.PodSpec, c corev1.Container) []flaw {
	own, ofPod := ptr.Deref(c.SecurityContext, corev1.SecurityContext{}),
		ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	if !ptr.Deref(cmp.Or(own.RunAsNonRoot, ofPod.RunAsNonRoot), false) ||
		ptr.Deref(cmp.Or(own.RunAsUser, ofPod.RunAsUser), -1) != 0 || spec.OS != nil && spec.OS.Name == corev1.Windows {
		return nil
	}
	path := fieldpath.Keys("securityContext", "runAsUser")
	if own.RunAsUser == nil {
		path = fieldpath.Keys("securityContext", "runAsNonRoot")
	}
	return []flaw{{
		path: path, stops: true, problem: "has runAsUser 0 under runAsNonRoot, so the kubelet will not start it",
		fix: "give it another user, or set runAsNonRoot: false in its own securityContext",
	}}
}

func settingFlaws(c corev1.Container) (flaws []flaw) {
	// A blank name is the custom where something in the cluster is to fill it in.
	if _, err := reference.ParseNormalizedNamed(c.Image); err != nil && strings.TrimSpace(c.Image) != "" {
		flaws = append(flaws, flaw{
			path: fieldpath.Keys("image"), stops: true,
			problem: fmt.Sprintf("has the image %q, which is no valid name, so the kubelet will not start it", c.Image),
			fix:     "write it as repository:tag, with the repository in lower case; see that neither value is empty",
		})
	}
	// No runtime can start a process in less.
	const leastMemory = 64 << 10
	if limit := c.Resources.Limits.Memory(); !limit.IsZero() && limit.Value() < leastMemory {
		flaws = append(flaws, flaw{
			path: fieldpath.Keys("resources", "limits", "memory"), stops: true,
			problem: fmt.Sprintf("has a memory limit of %s, in which it cannot start",
				count(int(limit.Value()), "byte")),
			fix: "give the unit, as in 512Mi; m is a thousandth of a byte",
		})
	}
	return flaws
}

// undefinedIn returns a variable that the kubelet would look for in a text, and that is not among these.
func undefinedIn(text string, defined []corev1.EnvVar) (names []string) {
	expansion.Expand(text, func(name string) string {
		if !hasVariable(defined, name) {
			names = append(names, name)
		}
		return ""
	})
	return names
}

func hasVariable(variables []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(variables, func(v corev1.EnvVar) bool { return v.Name == name })
}

func variableFlaws(spec *corev1.PodSpec, c corev1.Container) (flaws []flaw) {
	for i, variable := range c.Env {
		at := fieldpath.Keys("env").Item(i)
		for _, name := range undefinedIn(variable.Value, c.Env[:i]) {
			// Of two with one name the last counts.
			if hasVariable(c.Env[i+1:], name) && !hasVariable(c.Env[i+1:], variable.Name) {
				flaws = append(flaws, flaw{
					path: at.Child("value"), isDoubtful: len(c.EnvFrom) > 0,
					problem: fmt.Sprintf("gets $(%s) as text in %s, because %s is defined after it", name,
						variable.Name, name),
					fix: "move " + name + " ahead of " + variable.Name,
				})
			}
		}
		source := ptr.Deref(ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ResourceFieldRef,
			corev1.ResourceFieldSelector{})
		isNamed := func(other corev1.Container) bool { return other.Name == cmp.Or(source.ContainerName, c.Name) }
		if !slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), isNamed) {
			flaws = append(flaws, flaw{
				path: slices.Concat(at, fieldpath.Keys("valueFrom", "resourceFieldRef", "containerName")), stops: true,
				problem: fmt.Sprintf("asks for the resources of %q, which the Pod lacks, so it cannot start",
					source.ContainerName),
				fix: "name one of the Pod's containers, or leave containerName out",
			})
		}
	}
	for i, mount := range c.VolumeMounts {
		if names := undefinedIn(mount.SubPathExpr, c.Env); len(names) > 0 && len(c.EnvFrom) == 0 {
			flaws = append(flaws, flaw{
				path: fieldpath.Keys("volumeMounts").Item(i).Child("subPathExpr"), stops: true,
				problem: fmt.Sprintf("has no variable %s for its subPathExpr, so the kubelet will not start it",
					names[0]),
				fix: "add " + names[0] + " to its env",
			})
		}
	}
	return flaws
}

// portFlaws are broken references, which only this walk of the containers meets.
func portFlaws(c corev1.Container) (flaws []flaw) {
	var names []string
	for _, port := range c.Ports {
		if port.Name != "" {
			names = append(names, port.Name)
		}
	}
	fix := "name one of its ports so, or give the number"
	if len(names) > 0 {
		fix = "give the number, or use one of: " + some(names, 6)
	}
	check := func(port intstr.IntOrString, stops bool, outcome string, at ...string) {
		if port.Type == intstr.String && !slices.Contains(names, port.StrVal) {
			flaws = append(flaws, flaw{
				path: fieldpath.Keys(at...).Child("port"), stops: stops, rule: brokenReference().name, fix: fix,
				problem: fmt.Sprintf("has no port named %q for its %s, so %s", port.StrVal, at[len(at)-2], outcome),
			})
		}
	}
	for i, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		key, outcome := []string{"startupProbe", "readinessProbe", "livenessProbe"}[i], "the Pod is never ready"
		if key == "livenessProbe" {
			outcome = "that never runs"
		}
		if probe != nil && probe.HTTPGet != nil {
			check(probe.HTTPGet.Port, key != "livenessProbe", outcome, key, "httpGet")
		} else if probe != nil && probe.TCPSocket != nil {
			check(probe.TCPSocket.Port, key != "livenessProbe", outcome, key, "tcpSocket")
		}
	}
	lifecycle := ptr.Deref(c.Lifecycle, corev1.Lifecycle{})
	for i, handler := range []*corev1.LifecycleHandler{lifecycle.PostStart, lifecycle.PreStop} {
		if key := []string{"postStart", "preStop"}[i]; handler != nil && handler.HTTPGet != nil {
			check(handler.HTTPGet.Port, key == "postStart", "that fails", "lifecycle", key, "httpGet")
		}
	}
	return flaws
}
