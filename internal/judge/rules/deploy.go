package rules

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/rehearsal/gate"
	"github.com/chartcheck/chartcheck/render"
)

// deploy is the evidence, with what several rules ask of it in order to tell a fault from its echo.
type deploy struct {
	*gate.Evidence
	// refused names the objects that have an error of their own, and deleted those that the
	// upgrade removes, as "Kind name".
	refused, deleted sets.Set[string]
	// refusedKinds are the kinds whose CRD has an error of its own.
	refusedKinds sets.Set[schema.GroupKind]
	// unknownKinds are those that the chart uses and the cluster does not serve.
	unknownKinds sets.Set[schema.GroupKind]
	// crdJob is a hook that runs before the manifest and may write CRDs; crdWorkload is any that may.
	crdJob, crdWorkload *gate.Step
}

func newDeploy(evidence *gate.Evidence) *deploy {
	d := &deploy{
		Evidence: evidence, refused: sets.New[string](), deleted: sets.New[string](),
		refusedKinds: sets.New[schema.GroupKind](), unknownKinds: sets.New[schema.GroupKind](),
	}
	for _, step := range d.Steps {
		name := step.Stated.GetKind() + " " + step.Stated.GetName()
		switch {
		case step.Phase == render.PhaseStored:
			if step.Succeeded() {
				d.deleted.Insert(name)
			}
		case step.Err != nil:
			d.refused.Insert(name)
			if isUnknownKind(step) {
				d.unknownKinds.Insert(step.Stated.GroupVersionKind().GroupKind())
			}
			if kind, isCRD := definedKind(step.Stated); isCRD {
				d.refusedKinds.Insert(kind)
			}
		case step.Stored != nil && d.crdJob == nil && d.mayWriteCRDs(step.Stored):
			if d.crdWorkload = step; step.Phase == render.PhasePreHook {
				d.crdJob = step
			}
		}
	}
	return d
}

// definedKind is the kind that a CRD defines.
func definedKind(object *unstructured.Unstructured) (kind schema.GroupKind, isCRD bool) {
	kind.Group, _, _ = unstructured.NestedString(object.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(object.Object, "spec", "names", "kind")
	return kind, object.GetKind() == "CustomResourceDefinition"
}

// typed converts an object that the server has stored, which cannot fail.
func typed[T any](object *unstructured.Unstructured) *T {
	value := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, value)
	return value
}

func (d *deploy) written(kind string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, step := range d.Steps {
		if step.Stored != nil && step.Stored.GetKind() == kind {
			objects = append(objects, step.Stored)
		}
	}
	return objects
}

// mayWriteCRDs reports whether the chart binds a workload's account to a role that can.
func (d *deploy) mayWriteCRDs(object *unstructured.Unstructured) bool {
	runs, _ := workload.Of(object)
	if runs == nil || runs.Pod.Spec.ServiceAccountName == "" {
		return false
	}
	for _, stored := range d.written("ClusterRoleBinding") {
		binding := typed[rbacv1.ClusterRoleBinding](stored)
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return subject.Kind == rbacv1.ServiceAccountKind && subject.Name == runs.Pod.Spec.ServiceAccountName
		}) {
			continue
		}
		if binding.RoleRef.Name == "cluster-admin" || slices.ContainsFunc(d.written("ClusterRole"), func(role *unstructured.Unstructured) bool {
			return role.GetName() == binding.RoleRef.Name && slices.ContainsFunc(typed[rbacv1.ClusterRole](role).Rules, writesCRDs)
		}) {
			return true
		}
	}
	return false
}

func writesCRDs(rule rbacv1.PolicyRule) bool {
	return sets.New(rule.APIGroups...).HasAny("*", "apiextensions.k8s.io") && sets.New(rule.Resources...).HasAny("*", "customresourcedefinitions") &&
		sets.New(rule.Verbs...).HasAny("*", "create", "update", "patch")
}

// staleCRDOf returns the chart's newer form of the CRD that judged a step, if it has one.
func (d *deploy) staleCRDOf(step *gate.Step) *gate.ShippedCRD {
	for _, shipped := range d.CRDs {
		if step.CRD != nil && shipped.Object.Stated.GetName() == step.CRD.Outline.Name && shipped.IsStale() && shipped.Writer == "" {
			return shipped
		}
	}
	return nil
}

// refusals makes a finding of each fault of these kinds, for explain to finish.
func refusals(explain func(*deploy, *gate.Step, refusal.Fault, Draft) Draft, kinds ...refusal.Kind) func(*deploy, *gate.Step) []Draft {
	return func(d *deploy, step *gate.Step) (drafts []Draft) {
		for _, fault := range step.Faults {
			if slices.Contains(kinds, fault.Kind) && !d.isEcho(step, fault) {
				draft := about(finding.Error, step.Object, fault.Path, "%s", fault.Message).detail(step.Refusal)
				drafts = append(drafts, explain(d, step, fault, draft))
			}
		}
		return drafts
	}
}

func (d *deploy) isEcho(step *gate.Step, fault refusal.Fault) bool {
	switch fault.Kind {
	case refusal.Invalid, refusal.UnknownField:
		return d.refusedKinds.Has(step.Stated.GroupVersionKind().GroupKind()) || step.Phase == render.PhaseRecord && isTooLarge(step)
	case refusal.Other:
		return strings.Contains(fault.Message, "name may not be empty")
	case refusal.MissingNamespace:
		return d.refused.Has("Namespace " + fault.Subject)
	case refusal.MissingReference:
		return d.refused.Has(fault.Subject) || d.deleted.Has(fault.Subject)
	}
	return false
}

// bySchema says whose CRD judged a custom resource, and what follows from that.
func (d *deploy) bySchema(step *gate.Step, draft Draft) Draft {
	if step.CRD == nil {
		return draft
	}
	draft.Schema = step.CRD.Outline.Name + " " + step.Resource.Version + ", from "
	switch {
	case step.CRDTemplate != "":
		draft.SchemaFile = step.CRDTemplate
	case step.CRD.Assumed:
		draft.Schema += "the cluster, as given by --crds or --objects"
	case step.CRD.Rebuilt:
		draft.Schema += "the cluster's OpenAPI document"
	default:
		draft.Schema += "the cluster"
	}
	stale := d.staleCRDOf(step)
	switch {
	case stale == nil:
		return draft
	case d.crdJob != nil && step.AfterPods:
		draft.Severity = finding.Note
		return draft.hint("hook %s runs first and may update the CRD; --apply-crds checks against the chart's", Identify(d.crdJob.Stated))
	}
	return draft.hint("the chart's crds/ has another form of this CRD, which Helm does not apply here; apply it first: %s", d.applyCommand(stale))
}
