package needs

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/rbac"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
)

// action is any of the verbs on any of the kinds, for an object of that namespace and name.
type action struct {
	verbs []string
	kinds []schema.GroupKind
	on    workload.Target
}

// grantee is an account, for its rights in a namespace at a moment.
type grantee struct {
	rbac.Account
	in     string
	moment int
}

type granted struct {
	rules []rbacv1.PolicyRule
	err   error
}

// hookThatMay returns a hook that has run by that moment and has the right, or nil.
func (s *survey) hookThatMay(ctx context.Context, moment int, a action) (*evidence.Entry, error) {
	for _, runs := range s.running {
		if hook := s.journal[runs.entry]; runs.entry < moment && hook.Phase.IsHook() {
			if may, err := s.may(ctx, runs, a); may || err != nil {
				return hook, err
			}
		}
	}
	return nil, nil
}

// may takes a hook's rights from the time that it ran. The sandbox cannot be asked, as they are gone by
// now. What cannot be read is taken to allow it, unless the account is the default one.
func (s *survey) may(ctx context.Context, runs running, a action) (bool, error) {
	account := rbac.Account{Namespace: runs.Pod.Namespace, Name: cmp.Or(runs.Pod.Spec.ServiceAccountName, "default")}
	moment := s.end()
	if entry := s.journal[runs.entry]; entry.Phase.IsHook() {
		moment = cmp.Or(s.awaits[entry.Object], runs.entry)
	}
	key := grantee{account, a.on.Namespace, moment}
	if _, isKnown := s.granted[key]; !isKnown {
		rules, err := s.rulesOf(ctx, account, a.on.Namespace, moment)
		s.granted[key] = granted{rules, err}
	}
	rules, err := s.granted[key].rules, s.granted[key].err
	if err != nil && !isUnreadable(err) {
		return false, err
	} else if err != nil && account.Name != "default" {
		return true, nil
	}
	return len(rules) > 0 && slices.ContainsFunc(a.kinds, func(kind schema.GroupKind) bool {
		served := s.mirror.CRDs.APIs().Versions(kind)
		return len(served) > 0 && slices.ContainsFunc(a.verbs, func(verb string) bool {
			return rbac.Allow(rules, verb, kind.Group, served[0].Name, a.on.Name)
		})
	}), nil
}

// rulesOf returns what it could read, with any error.
func (s *survey) rulesOf(
	ctx context.Context, account rbac.Account, namespace string, moment int,
) (rules []rbacv1.PolicyRule, err error) {
	// An account that the release makes has the rights that the release gives it.
	isOwn := s.touches[workload.Target{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}] != nil
	for _, scope := range []listing{{kind: rbacKind("ClusterRoleBinding")}, {rbacKind("RoleBinding"), namespace, ""}} {
		if scope.kind.Kind == "RoleBinding" && namespace == "" {
			continue
		}
		bindings := s.ownAt(ctx, scope, moment)
		if !isOwn {
			others, listErr := s.list(ctx, scope)
			bindings, err = append(bindings, others...), cmp.Or(err, listErr)
		}
		for _, object := range bindings {
			if binding := as[rbacv1.RoleBinding](object); account.IsBoundBy(binding) {
				more, roleErr := s.grantedBy(ctx, binding, moment)
				rules, err = append(rules, more...), cmp.Or(err, roleErr)
			}
		}
	}
	return rules, err
}

func (s *survey) grantedBy(ctx context.Context, binding *rbacv1.RoleBinding, moment int) ([]rbacv1.PolicyRule, error) {
	name := workload.Target{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
	if name.Kind == "Role" {
		name.Namespace = binding.Namespace
	}
	object, err := s.at(ctx, name, moment)
	if err != nil || object == nil {
		return nil, err
	}
	role := as[rbacv1.ClusterRole](object)
	if role.AggregationRule == nil || len(role.Rules) > 0 {
		return role.Rules, nil
	}
	scope := listing{kind: rbacKind("ClusterRole")}
	others, err := s.list(ctx, scope)
	var all []*rbacv1.ClusterRole
	for _, each := range append(s.ownAt(ctx, scope, moment), others...) {
		all = append(all, as[rbacv1.ClusterRole](each))
	}
	return rbac.Rules(role, all), err
}

func rbacKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}
}

// as leaves empty what does not convert, which only a refused object can have.
func as[T any](object *unstructured.Unstructured) *T {
	value := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, value)
	return value
}
