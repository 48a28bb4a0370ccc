package access

import (
	"context"
	"errors"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/rbac"
)

// account is a ServiceAccount's rights. The target cannot be asked for them, as the plan may have just
// granted them, and the sandbox cannot, as no controller there aggregates its roles.
type account struct {
	user authenticationv1.UserInfo
	// rules are by namespace, and those of the whole cluster under "".
	rules map[string][]rbacv1.PolicyRule
}

// readAccount returns nil where the bindings cannot be read, or a blank cluster has not heard of the account.
func readAccount(ctx context.Context, m *mirror.Mirror, namespace, name string) (_ target.Rights, err error) {
	own := rbac.Account{Namespace: namespace, Name: name}
	a := &account{
		rules: map[string][]rbacv1.PolicyRule{},
		user:  authenticationv1.UserInfo{Username: own.Username(), Groups: own.Groups()},
	}
	bindings, bindingsErr := listAs[rbacv1.RoleBinding](ctx, m, "ClusterRoleBinding", "RoleBinding")
	roles, rolesErr := listAs[rbacv1.ClusterRole](ctx, m, "ClusterRole", "Role")
	if err := errors.Join(bindingsErr, rolesErr); errors.Is(err, target.ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, _ := m.State.Get(ctx, mirror.Ref{Resource: mirror.ServiceAccounts, Namespace: namespace, Name: name})
	isKnown := m.Facts().Kind != target.Blank || stored != nil && name != "default"
	for _, binding := range bindings {
		if isKnown = isKnown || own.IsNamedBy(binding); !own.IsBoundBy(binding) {
			continue
		}
		for _, role := range roles {
			if role.Name == binding.RoleRef.Name && (role.Namespace == "") == (binding.RoleRef.Kind == "ClusterRole") &&
				(role.Namespace == "" || role.Namespace == binding.Namespace) {
				a.rules[binding.Namespace] = append(a.rules[binding.Namespace], rbac.Rules(role, roles)...)
			}
		}
	}
	if !isKnown {
		return nil, nil
	}
	return a, nil
}

// listAs reads kinds of one shape.
func listAs[T any](ctx context.Context, m *mirror.Mirror, kinds ...string) (all []*T, _ error) {
	for _, kind := range kinds {
		objects, err := target.All(ctx, m.State, target.Query{Resource: rbacResource(kind)})
		for i := 0; err == nil && i < len(objects); i++ {
			all = append(all, new(T))
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, all[len(all)-1])
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (a *account) User(context.Context) (authenticationv1.UserInfo, error) {
	return a.user, nil
}

func (a *account) Rules(_ context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	return a.rules[namespace], nil
}

func (a *account) Allows(_ context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	rules := slices.Concat(a.rules[""], a.rules[action.Namespace])
	return rbac.Allow(rules, action.Verb, action.Group, action.Resource, action.Name), nil
}
