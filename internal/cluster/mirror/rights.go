package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/sandbox"
)

// deployerRole starts the names of the roles that carry the user's rights into the sandbox.
const deployerRole = "chartcheck:deployer"

// Rights says with whose rights to rehearse.
type Rights string

// The choices. With the default, a user who cannot write the release record is taken for one
// who only reads, and leaves deploying to another.
const (
	RightsDefault Rights = ""
	RightsMine    Rights = "mine"
	RightsAdmin   Rights = "admin"
)

// deployer is the user as whom Helm acts. A nil one is an administrator.
type deployer struct {
	mirror *Mirror
	user   authenticationv1.UserInfo
	// rights is nil for a user who may do everything.
	rights target.Rights

	mutex   sync.Mutex
	roles   int
	checked sets.Set[authorizationv1.ResourceAttributes]
}

// Act chooses the deployer, before anything is copied. It returns false if the target's user is
// rehearsed as an administrator although nobody asked for that.
func (m *Mirror) Act(ctx context.Context, choice Rights, records schema.GroupResource, namespace string) (asAsked bool, err error) {
	d := &deployer{
		mirror: m, checked: sets.New[authorizationv1.ResourceAttributes](),
		user: authenticationv1.UserInfo{Username: "deployer", Groups: []string{"system:authenticated"}},
	}
	m.deployer = d
	rules := []rbacv1.PolicyRule{
		{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}, {Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
	}
	rights := m.target.Rights()
	if rights == nil && choice == RightsMine {
		return false, fmt.Errorf("--rights mine needs a live cluster, and the target is %s", m.Facts().Description)
	}
	if rights == nil || choice == RightsAdmin {
		return choice == RightsAdmin || m.Facts().Kind == target.Blank, d.grant(ctx, "", rules...)
	}
	if choice == RightsDefault {
		deploys, err := rights.Allows(ctx, authorizationv1.ResourceAttributes{Verb: "create", Resource: records.Resource, Namespace: namespace})
		if err != nil || !deploys {
			return false, errors.Join(err, d.grant(ctx, "", rules...))
		}
	}
	if d.user, err = rights.User(ctx); err != nil {
		return false, err
	}
	almighty, err := rights.Allows(ctx, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"})
	if err == nil && !almighty {
		d.rights = rights
		rules, err = rights.Rules(ctx, "")
	}
	if err != nil {
		return false, err
	}
	return true, d.grant(ctx, "", rules...)
}

// User is who Helm acts as. It is zero until Act is called.
func (m *Mirror) User() authenticationv1.UserInfo {
	if m.deployer == nil {
		return authenticationv1.UserInfo{}
	}
	return m.deployer.user
}

// MayList reports whether the deployer may list a resource.
func (m *Mirror) MayList(ctx context.Context, resource schema.GroupResource, namespace string) (bool, error) {
	if !m.deployer.isLimited() {
		return true, nil
	}
	return m.deployer.rights.Allows(ctx, authorizationv1.ResourceAttributes{
		Verb: "list", Group: resource.Group, Resource: resource.Resource, Namespace: namespace,
	})
}

func extraOf(user authenticationv1.UserInfo) map[string][]string {
	extra := map[string][]string{}
	for key, values := range user.Extra {
		extra[key] = values
	}
	return extra
}

func (d *deployer) isLimited() bool {
	return d != nil && d.rights != nil
}

// enter gives the deployer the rights that the user has in a namespace.
func (d *deployer) enter(ctx context.Context, namespace string) error {
	if !d.isLimited() {
		return nil
	}
	rules, err := d.rights.Rules(ctx, namespace)
	if err != nil {
		return err
	}
	return errors.Join(d.grant(ctx, namespace, rules...), d.mirror.Sandbox.SettleRights(ctx))
}

// grant binds a ClusterRole even in a namespace, as only that kind can hold rules for URLs.
func (d *deployer) grant(ctx context.Context, namespace string, rules ...rbacv1.PolicyRule) error {
	d.roles++
	name := fmt.Sprintf("%s:%d", deployerRole, d.roles)
	kind := "RoleBinding"
	if namespace == "" {
		kind = "ClusterRoleBinding"
	}
	role, roleErr := rbacObject("ClusterRole", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules})
	binding, bindingErr := rbacObject(kind, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: d.user.Username}},
	})
	if err := errors.Join(roleErr, bindingErr); err != nil {
		return fmt.Errorf("encoding the deployer's rights: %w", err)
	}
	return d.mirror.Sandbox.Seed(ctx, role, binding)
}

func rbacObject(kind string, typed runtime.Object) (sandbox.Object, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
	return sandbox.Object{Resource: rbacv1.Resource(strings.ToLower(kind) + "s"), Unstructured: object}, err
}

// reconsider grants whatever the target allows of what a refused request may have needed.
func (d *deployer) reconsider(ctx context.Context, asked apipath.Request) (granted bool, err error) {
	verbs := []string{asked.Verb}
	if asked.Verb == "patch" {
		verbs = append(verbs, "create")
	}
	if asked.Resource.Group == rbacv1.GroupName && slices.Contains([]string{"roles", "clusterroles"}, asked.Resource.Resource) {
		verbs = append(verbs, "escalate")
	}
	for _, verb := range verbs {
		allowed, err := d.grantIfAllowed(ctx, authorizationv1.ResourceAttributes{
			Verb: verb, Group: asked.Resource.Group, Resource: asked.Resource.Resource, Namespace: asked.Namespace, Name: asked.Name,
		}, false)
		if err != nil {
			return false, err
		}
		granted = granted || allowed
	}
	return granted, nil
}

// grantIfAllowed asks the target of each action once.
func (d *deployer) grantIfAllowed(ctx context.Context, action authorizationv1.ResourceAttributes, regardless bool) (bool, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.checked.Has(action) {
		return false, nil
	}
	d.checked.Insert(action)
	if allowed, err := d.rights.Allows(ctx, action); err != nil || !allowed && !regardless {
		return false, err
	}
	// The grant is for this name alone, so that RBAC's check on escalation gains nothing more.
	rule := rbacv1.PolicyRule{Verbs: []string{action.Verb}, APIGroups: []string{action.Group}, Resources: []string{action.Resource}}
	if action.Name != "" {
		rule.ResourceNames = []string{action.Name}
	}
	return true, errors.Join(d.grant(ctx, action.Namespace, rule), d.mirror.Sandbox.SettleRights(ctx))
}

// beforeBinding copies the role that a binding refers to, which the deployer must hold or may bind.
func (d *deployer) beforeBinding(ctx context.Context, binding *unstructured.Unstructured) error {
	reference, isBinding, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	if !d.isLimited() || !isBinding || !slices.Contains([]string{"Role", "ClusterRole"}, reference["kind"]) {
		return nil
	}
	role := Ref{Resource: rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(reference["kind"]) + "s"), Name: reference["name"]}
	if reference["kind"] == "Role" {
		role.Namespace = binding.GetNamespace()
	}
	object, err := d.mirror.Get(ctx, role)
	unreadable := err != nil
	if unreadable {
		err = d.mirror.tolerate(err, GapState, role.String())
	} else {
		err = d.mirror.keep(ctx, role, object)
	}
	if err != nil {
		return err
	}
	_, err = d.grantIfAllowed(ctx, authorizationv1.ResourceAttributes{
		Verb: "bind", Group: rbacv1.GroupName, Resource: role.Resource.Resource, Namespace: binding.GetNamespace(), Name: role.Name,
	}, unreadable)
	return err
}
