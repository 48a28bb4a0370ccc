// Package rbac reads roles and bindings, for the accounts whose rights no server can be asked for.
package rbac

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Account is a ServiceAccount.
type Account struct {
	Namespace, Name string
}

// Username is the one that the server knows it by.
func (a Account) Username() string {
	return serviceaccount.MakeUsername(a.Namespace, a.Name)
}

// Groups are those that it is in.
func (a Account) Groups() []string {
	return append(serviceaccount.MakeGroupNames(a.Namespace), "system:authenticated")
}

// IsNamedBy reports whether a binding, of either kind, has the account itself for a subject.
func (a Account) IsNamedBy(binding *rbacv1.RoleBinding) bool {
	return slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.UserKind && s.Name == a.Username() || s.Kind == rbacv1.ServiceAccountKind &&
			s.Name == a.Name && (s.Namespace == a.Namespace || s.Namespace == "" && binding.Namespace == a.Namespace)
	})
}

// IsBoundBy is also true of a binding for one of its groups.
func (a Account) IsBoundBy(binding *rbacv1.RoleBinding) bool {
	return a.IsNamedBy(binding) || slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.GroupKind && slices.Contains(a.Groups(), s.Name)
	})
}

// Rules are those of a role, of either kind, once a controller has aggregated them.
func Rules(role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) []rbacv1.PolicyRule {
	return aggregated(role, all, sets.New[string]())
}

func aggregated(role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole, seen sets.Set[string]) []rbacv1.PolicyRule {
	if seen.Insert(role.Name); role.AggregationRule == nil {
		return role.Rules
	}
	var rules []rbacv1.PolicyRule
	for _, each := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&each)
		for _, part := range all {
			if err == nil && part.Namespace == "" && !seen.Has(part.Name) && selector.Matches(labels.Set(part.Labels)) {
				rules = append(rules, aggregated(part, all, seen)...)
			}
		}
	}
	return rules
}

// Allow reports whether the rules grant a verb on a resource, or on the one object if it has a name.
func Allow(rules []rbacv1.PolicyRule, verb, group, resource, name string) bool {
	wanted := rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}
	if name != "" {
		wanted.ResourceNames = []string{name}
	}
	allowed, _ := validation.Covers(rules, []rbacv1.PolicyRule{wanted})
	return allowed
}
