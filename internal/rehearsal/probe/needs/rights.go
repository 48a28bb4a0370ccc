package needs

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/kube/rbac"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/kube/workload"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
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

// findDeleters is for the chart that has a hook delete an object whose change the server would refuse.
func (s *survey) findDeleters(ctx context.Context) error {
	s.e.Needs.Deleters = map[int]evidence.Deleter{}
	for index, entry := range s.journal {
		if entry.Verb != render.VerbWrite || !entry.HasFault(refusal.Immutable) {
			continue
		}
		target := workload.TargetOf(entry.Stated)
		deleting := action{[]string{"delete"}, []schema.GroupKind{target.GroupKind()}, target}
		hook, isSure, err := s.whoMay(ctx, s.hooksBefore(index), deleting)
		if err != nil {
			return err
		} else if hook != nil {
			s.e.Needs.Deleters[index] = evidence.Deleter{Hook: hook.ID(), IsSure: isSure}
		}
	}
	return nil
}

func (s *survey) hooksBefore(moment int) []running {
	return lists.Filter(s.running, func(runs running) bool {
		return runs.entry < moment && s.journal[runs.entry].Phase.IsHook()
	})
}

// whoMay returns the write of a workload that has the right, or else of one with an account of its own whose
// rights cannot be read, or nil. The sandbox cannot be asked, as a hook's rights are gone by now.
func (s *survey) whoMay(ctx context.Context, among []running, a action) (who *evidence.Entry, isSure bool, _ error) {
	for _, runs := range among {
		entry := s.journal[runs.entry]
		key := grantee{in: a.on.Namespace, moment: s.end()}
		key.Namespace, key.Name = runs.Pod.Namespace, cmp.Or(runs.Pod.Spec.ServiceAccountName, "default")
		if entry.Phase.IsHook() {
			key.moment = cmp.Or(s.awaits[entry.Object], runs.entry)
		}
		if _, isKnown := s.granted[key]; !isKnown {
			rules, err := s.rulesOf(ctx, key.Account, key.in, key.moment)
			s.granted[key] = granted{rules, err}
		}
		switch has := s.granted[key]; {
		case has.err != nil && !isUnreadable(has.err):
			return nil, false, has.err
		case s.allow(has.rules, a):
			return entry, true, nil
		case has.err != nil && key.Name != "default":
			who = entry
		}
	}
	return who, false, nil
}

func (s *survey) allow(rules []rbacv1.PolicyRule, a action) bool {
	return len(rules) > 0 && slices.ContainsFunc(a.kinds, func(kind schema.GroupKind) bool {
		served := s.mirror.CRDs.APIs().Versions(kind)
		return len(served) > 0 && slices.ContainsFunc(a.verbs, func(verb string) bool {
			return rbac.Allow(rules, verb, kind.Group, served[0].Name, a.on.Name)
		})
	})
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
			if binding := fields.As[rbacv1.RoleBinding](object); account.IsBoundBy(binding) {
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
	role := fields.As[rbacv1.ClusterRole](object)
	if role.AggregationRule == nil || len(role.Rules) > 0 {
		return role.Rules, nil
	}
	scope := listing{kind: rbacKind("ClusterRole")}
	others, err := s.list(ctx, scope)
	var all []*rbacv1.ClusterRole
	for _, each := range append(s.ownAt(ctx, scope, moment), others...) {
		all = append(all, fields.As[rbacv1.ClusterRole](each))
	}
	return rbac.Rules(role, all), err
}

func rbacKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}
}
