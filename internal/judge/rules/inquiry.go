package rules

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/render"
)

// inquiry is the evidence, with what several rules work out from it.
type inquiry struct {
	*evidence.Evidence
	// own are the deployer's own entries of the journal.
	own    []*evidence.Entry
	losses map[*evidence.Entry]evidence.Loss
	// unknownKinds are those that the chart uses and the cluster does not serve.
	unknownKinds sets.Set[schema.GroupKind]
	// crdJob is a hook that runs before the manifest and may write CRDs; crdWorkload is any that may.
	crdJob, crdWorkload *evidence.Entry
	converted           map[*crd.Stored]*apiextensionsv1.CustomResourceDefinition
}

func newInquiry(given *evidence.Evidence) *inquiry {
	e := &inquiry{
		Evidence: given, own: given.WithoutWaiting().Journal, losses: map[*evidence.Entry]evidence.Loss{},
		unknownKinds: sets.New[schema.GroupKind](),
		converted:    map[*crd.Stored]*apiextensionsv1.CustomResourceDefinition{},
	}
	for index, loss := range e.Losses {
		e.losses[e.Journal[index]] = loss
	}
	for _, entry := range e.own {
		if entry.HasFault(refusal.UnknownKind) && entry.Phase != render.PhaseStored {
			e.unknownKinds.Insert(entry.Stated.GroupVersionKind().GroupKind())
		}
		if entry.Stored != nil && e.crdJob == nil && e.mayWriteCRDs(entry.Stored) {
			if e.crdWorkload = entry; entry.Phase == render.PhasePreHook {
				e.crdJob = entry
			}
		}
	}
	return e
}

// command names what deletes or replaces the stored release's objects.
func (e *inquiry) command() string {
	return string(cmp.Or(e.Action, "upgrade"))
}

// before returns the journal up to an entry.
func (e *inquiry) before(entry *evidence.Entry) []*evidence.Entry {
	return e.Journal[:slices.Index(e.Journal, entry)]
}

// earlier returns the first of the deployer's own entries that comes before this one and fits, or nil.
func (e *inquiry) earlier(entry *evidence.Entry, fits func(*evidence.Entry) bool) *evidence.Entry {
	for _, other := range e.before(entry) {
		if !other.IsOfWaiting() && fits(other) {
			return other
		}
	}
	return nil
}

// schemaOf returns the schema that judged a custom resource, or nil.
func (e *inquiry) schemaOf(entry *evidence.Entry) *apiextensionsv1.JSONSchemaProps {
	if entry.CRD != nil && e.converted[entry.CRD] == nil {
		e.converted[entry.CRD], _ = crd.From(entry.CRD.Object) // the server has read it
	}
	return crd.Schema(e.converted[entry.CRD], entry.Resource.Version)
}

func (e *inquiry) written(kind string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, entry := range e.own {
		if entry.Stored != nil && entry.Stored.GetKind() == kind {
			objects = append(objects, entry.Stored)
		}
	}
	return objects
}

// mayWriteCRDs reports whether the chart binds a workload's account to a role that can.
func (e *inquiry) mayWriteCRDs(object *unstructured.Unstructured) bool {
	runs, _ := workload.Of(object)
	if runs == nil || runs.Pod.Spec.ServiceAccountName == "" {
		return false
	}
	for _, stored := range e.written("ClusterRoleBinding") {
		binding := fields.As[rbacv1.ClusterRoleBinding](stored)
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return subject.Kind == rbacv1.ServiceAccountKind && subject.Name == runs.Pod.Spec.ServiceAccountName
		}) {
			continue
		}
		grants := func(role *unstructured.Unstructured) bool {
			return role.GetName() == binding.RoleRef.Name &&
				slices.ContainsFunc(fields.As[rbacv1.ClusterRole](role).Rules, writesCRDs)
		}
		if binding.RoleRef.Name == "cluster-admin" || slices.ContainsFunc(e.written("ClusterRole"), grants) {
			return true
		}
	}
	return false
}

func writesCRDs(rule rbacv1.PolicyRule) bool {
	return sets.New(rule.APIGroups...).HasAny("*", "apiextensions.k8s.io") &&
		sets.New(rule.Resources...).HasAny("*", "customresourcedefinitions") &&
		sets.New(rule.Verbs...).HasAny("*", "create", "update", "patch")
}
