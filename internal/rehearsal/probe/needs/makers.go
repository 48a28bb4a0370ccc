package needs

import (
	"cmp"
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
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

var (
	// passiveKind matches the custom resources that only configure their operator.
	passiveKind = regexp.MustCompile(`(?:Monitor|Probe|Rule|Route|Dashboard|Autoscaler|Issuer|SecretStore)$`)
	// secretKind matches those of which it makes just the Secret that they name.
	secretKind = regexp.MustCompile(`(?:Secret|Certificate|SecretProviderClass)$`)
	// deployerGroup matches those whose work a plan rehearses itself.
	deployerGroup = regexp.MustCompile(`\.toolkit\.fluxcd\.io/|^argoproj\.io/App`)
	// fillingMark matches the labels and annotations that ask for data.
	fillingMark = regexp.MustCompile(
		`inject|generat|replicat|reflect|sync|copy|clone|mirror|from|source|cert|vault|secret`)
	// deployerMark matches the labels and annotations that ask no controller to do anything.
	deployerMark = regexp.MustCompile(
		`^[^./]*(?:/|$)|(?:helm\.sh|(?:app|kubectl)\.kubernetes\.io|fluxcd\.io|argoproj\.io)/`)
)

// unlessMade leaves out what something is meant, or has the right, to make by that moment.
func (s *survey) unlessMade(ctx context.Context, lacks []evidence.Lack, moment int) (left []evidence.Lack, _ error) {
	for _, lack := range lacks {
		asker, bystander := s.askers(lack, moment)
		if asker != nil {
			continue
		}
		maker, isSure, err := s.workloadThatMayMake(ctx, lack, moment)
		var later *unstructured.Unstructured
		if moment < s.end() {
			later, _ = s.askers(lack, s.end())
		}
		// A slip is likelier than a maker. But an operator's Pods may well share labels with the release's.
		isSlip := lack.Twin != "" && lack.Use != workload.Selected
		switch {
		case err != nil:
			return nil, err
		case isSure && (!isSlip || maker.Stored.GetKind() == "Job"):
			continue
		case later != nil && secretKind.MatchString(later.GetKind()):
			lack.Cause, lack.Through, lack.IsUnsure = evidence.Late, workload.TargetOf(later).String(), false
		case isSlip:
			lack.Maker = ""
		case maker != nil:
			lack.Maker = maker.ID().String() + ", whose rights are not known,"
		case bystander != nil && lack.Cause == evidence.Nowhere:
			lack.Maker = "the operator of " + workload.TargetOf(bystander).String()
		case lack.Cause == evidence.Nowhere && moment < s.end():
			// This only words the hint, so what cannot be read is passed over.
			if late, isSure, _ := s.workloadThatMayMake(ctx, lack, s.end()); isSure {
				lack.Through = late.ID().String()
			}
		}
		left = append(left, lack)
	}
	return left, nil
}

// Supplier returns a test of whether a deploy brings what an earlier one has lacked, or else might.
func Supplier(ctx context.Context, m *mirror.Mirror, e *evidence.Evidence) func(evidence.Lack) (does, might bool) {
	s := newSurvey(m, e)
	all := s.running
	// An operator has the right to make most things, and no reason to make another release's.
	s.running = lists.Filter(all, func(runs running) bool { return runs.Completions > 0 })
	s.brought = []*unstructured.Unstructured{}
	return func(lack evidence.Lack) (does, might bool) {
		if last := s.lastTouch(lack.Target, s.end()); lack.Use == workload.Selected {
			does = slices.ContainsFunc(all, func(runs running) bool { return fits(runs.Workload, lack) })
		} else if last != nil && last.Verb != render.VerbDelete {
			does = lack.Part == nil || slices.Contains(workload.Offers(last.Stated), lack.Part.Name)
		}
		lack.Entry = -1
		left, err := s.unlessMade(ctx, []evidence.Lack{lack}, s.end())
		return does || err == nil && len(left) == 0, len(left) > 0 && lack.Maker == "" && left[0].Maker != ""
	}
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

// askers looks for an object that asks a controller for the target. Failing that, the bystander is a
// custom resource beside it, of which an operator may make anything.
func (s *survey) askers(lack evidence.Lack, moment int) (asker, bystander *unstructured.Unstructured) {
	objects := slices.Clone(s.others())
	for index, entry := range s.journal {
		if !entry.IsOfWaiting() && entry.Verb != render.VerbDelete && (index < moment || entry.Before != nil) {
			objects = append(objects, entry.Stated)
		}
	}
	for i, object := range objects {
		name := workload.TargetOf(object)
		makesSecrets := secretKind.MatchString(name.Kind)
		isOperated := !catalog.IsBuiltIn(name.Group) && !passiveKind.MatchString(name.Kind) &&
			(!makesSecrets || lack.Kind == "Secret") &&
			(!s.e.Listed || !deployerGroup.MatchString(name.Group+"/"+name.Kind))
		isBeside := name.Namespace == lack.Namespace || name.Namespace == "" && i >= len(s.brought)
		switch {
		case name == lack.Target:
		case isOperated && mentions(object.Object, lack), name.Namespace == lack.Namespace &&
			asksByAnnotation(object, lack):
			return object, nil
		case isOperated && isBeside && !makesSecrets:
			bystander = cmp.Or(bystander, object)
		}
	}
	return nil, bystander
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
	ofPods, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "annotations")
	for key, value := range labels.Merge(object.GetAnnotations(), ofPods) {
		if !deployerMark.MatchString(key) && !strings.Contains(key, "reload") && (value == lack.Name && value != "" ||
			object.GetKind() == "Ingress" && lack.Kind == "Secret" && mentions(object.Object["spec"], lack)) {
			return true
		}
	}
	return false
}

// fillerOf names what may add keys to a Secret or a ConfigMap, or is "".
func fillerOf(object *unstructured.Unstructured) string {
	if object.Object["type"] == "kubernetes.io/service-account-token" {
		return "the token controller"
	}
	for _, key := range sortedKeys(object.GetAnnotations(), object.GetLabels()) {
		if object.GetKind() != "Service" && fillingMark.MatchString(key) && !deployerMark.MatchString(key) {
			return "a controller that heeds " + key
		}
	}
	return ""
}

// workloadThatMayMake goes by rights alone, as nothing says what a container does.
func (s *survey) workloadThatMayMake(
	ctx context.Context, lack evidence.Lack, moment int,
) (_ *evidence.Entry, isSure bool, _ error) {
	making := action{[]string{"create"}, []schema.GroupKind{lack.GroupKind()}, lack.Target}
	switch {
	case lack.Use == workload.Selected && lack.Part != nil:
		return nil, false, nil
	case lack.Use == workload.Selected:
		// A Pod may also label itself, as a database does with its role.
		making.verbs, making.kinds = []string{"create", "update", "patch"}, []schema.GroupKind{{Kind: "Pod"}}
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
			making.kinds = append(making.kinds, schema.GroupKind{Group: "apps", Kind: kind})
		}
	case lack.Part != nil:
		making.verbs = []string{"update", "patch"}
	}
	return s.whoMay(ctx, lists.Filter(s.running, func(runs running) bool {
		// A Pod cannot make its own volume, but an init container can make what a later one reads.
		isItself := runs.entry == lack.Entry && (lack.Use == workload.Volume || len(runs.Pod.Spec.InitContainers) == 0)
		return !isItself && (runs.entry < moment || s.journal[runs.entry].Before != nil)
	}), making)
}

func sortedKeys(first, second map[string]string) []string {
	return slices.Sorted(maps.Keys(labels.Merge(first, second)))
}
