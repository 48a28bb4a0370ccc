package needs

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

var (
	// passiveKind matches the custom resources that only configure their operator.
	passiveKind = regexp.MustCompile(`(?:Monitor|Probe|Rule|Route|Dashboard|Autoscaler)$`)
	// deployerGroup matches those whose work a plan rehearses itself.
	deployerGroup = regexp.MustCompile(`\.toolkit\.fluxcd\.io/|^argoproj\.io/App`)
	// deployerMark matches the labels and annotations that ask no controller to do anything.
	deployerMark = regexp.MustCompile(
		`^[^./]*(?:/|$)|(?:helm\.sh|(?:app|kubectl)\.kubernetes\.io|fluxcd\.io|argoproj\.io)/`)
)

// unlessMade leaves out what something is meant, or has the right, to make by that moment.
func (s *survey) unlessMade(ctx context.Context, lacks []evidence.Lack, moment int) (left []evidence.Lack, _ error) {
	for _, lack := range lacks {
		isAskedFor, maker := s.askers(lack, moment)
		if isAskedFor {
			continue
		} else if lack.Maker == "" && lack.Cause == evidence.Nowhere {
			lack.Maker = maker
		}
		if mayMake, err := s.workloadMayMake(ctx, lack, moment); err != nil {
			return nil, err
		} else if !mayMake {
			left = append(left, lack)
		}
	}
	return left, nil
}

// IsSupplied reports whether the plan, now that it has ended, has brought what an earlier deploy lacked.
func IsSupplied(m *mirror.Mirror, lack evidence.Lack) bool {
	s := newSurvey(m, &evidence.Evidence{Listed: true})
	if isAskedFor, maker := s.askers(lack, 0); isAskedFor || maker != "" && lack.Maker == "" {
		return true
	}
	return slices.ContainsFunc(s.others(), func(object *unstructured.Unstructured) bool {
		if runs, _ := workload.Of(object); lack.Use == workload.Selected {
			return runs != nil && fits(runs, lack) &&
				(lack.Part == nil || slices.Contains(runs.PortNames(), lack.Part.Name))
		}
		return workload.TargetOf(object) == lack.Target &&
			(lack.Part == nil || slices.Contains(workload.Offers(object), lack.Part.Name))
	})
}

// others are the objects that the rest of the plan has brought.
func (s *survey) others() []*unstructured.Unstructured {
	if s.brought == nil {
		s.brought = slices.DeleteFunc(s.mirror.State.Brought(), func(object *unstructured.Unstructured) bool {
			return s.touches[workload.TargetOf(object)] != nil
		})
	}
	return s.brought
}

// askers looks for an object that asks a controller for the target. Failing that, it names a custom
// resource beside it, of which an operator may make anything.
func (s *survey) askers(lack evidence.Lack, moment int) (isAskedFor bool, maker string) {
	objects := slices.Clone(s.others())
	for index, entry := range s.journal {
		if !entry.IsOfWaiting() && entry.Verb != render.VerbDelete && (index < moment || entry.Before != nil) {
			objects = append(objects, entry.Stated)
		}
	}
	// An operator's Pods may well share some labels with the release's.
	isSlip := lack.Twin != "" && lack.Use != workload.Selected
	for i, object := range objects {
		name := workload.TargetOf(object)
		isOperated := !catalog.IsBuiltIn(name.Group) && !passiveKind.MatchString(name.Kind) &&
			!(s.e.Listed && deployerGroup.MatchString(name.Group+"/"+name.Kind))
		isBeside := name.Namespace == lack.Namespace || name.Namespace == "" && i >= len(s.brought)
		if name == lack.Target {
			continue
		} else if isOperated && mentions(object.Object, lack) ||
			name.Namespace == lack.Namespace && asksByAnnotation(object, lack) {
			return true, ""
		} else if isOperated && isBeside && maker == "" && !isSlip {
			maker = "the operator of " + name.String()
		}
	}
	return false, maker
}

func mentions(content any, lack evidence.Lack) (found bool) {
	fieldpath.Walk(content, func(at fieldpath.Path, value any) bool {
		found = found || lack.Name != "" && value == lack.Name
		// The labels of a release's objects have its name.
		return !found && (len(at) != 2 || at[0].Key != "metadata" || at[1].Key == "name")
	})
	return found
}

// asksByAnnotation is true of a Service that asks for a serving certificate, or an Ingress for its TLS Secret.
func asksByAnnotation(object *unstructured.Unstructured, lack evidence.Lack) bool {
	for key, value := range object.GetAnnotations() {
		if !deployerMark.MatchString(key) && !strings.Contains(key, "reload") && (value == lack.Name && value != "" ||
			object.GetKind() == "Ingress" && lack.Kind == "Secret" && mentions(object.Object["spec"], lack)) {
			return true
		}
	}
	return false
}

// fillerOf names what may add keys to a Secret or a ConfigMap, or is "". A mark that its user has too is
// one that the chart gives to all.
func fillerOf(object, user *unstructured.Unstructured) string {
	if object.GetKind() == "Service" {
		return ""
	} else if object.Object["type"] == "kubernetes.io/service-account-token" {
		return "the token controller"
	}
	common := sortedKeys(user.GetAnnotations(), user.GetLabels())
	for _, key := range sortedKeys(object.GetAnnotations(), object.GetLabels()) {
		if !deployerMark.MatchString(key) && !slices.Contains(common, key) {
			return "a controller that heeds " + key
		}
	}
	return ""
}

// workloadMayMake goes by rights alone, as nothing says what a container does.
func (s *survey) workloadMayMake(ctx context.Context, lack evidence.Lack, moment int) (bool, error) {
	making := action{[]string{"create"}, []schema.GroupKind{lack.GroupKind()}, lack.Target}
	switch {
	case lack.Use == workload.Selected && lack.Part != nil:
		return false, nil
	case lack.Use == workload.Selected:
		// A Pod may also label itself, as a database does with its role.
		making.verbs, making.kinds = []string{"create", "update", "patch"}, []schema.GroupKind{{Kind: "Pod"}}
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
			making.kinds = append(making.kinds, schema.GroupKind{Group: "apps", Kind: kind})
		}
	case lack.Part != nil:
		making.verbs = []string{"update", "patch"}
	}
	for _, runs := range s.running {
		// A Pod cannot make its own volume, but an init container can make what a later one reads.
		isItself := runs.entry == lack.Entry && (lack.Use == workload.Volume || len(runs.Pod.Spec.InitContainers) == 0)
		if isItself || runs.entry >= moment && s.journal[runs.entry].Before == nil {
			continue
		}
		if may, err := s.may(ctx, runs, making); may || err != nil {
			return may, err
		}
	}
	return false, nil
}

func sortedKeys(first, second map[string]string) []string {
	return slices.Sorted(maps.Keys(labels.Merge(first, second)))
}
