package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
)

const (
	standInUser = "chartcheck:user"
	// noNamespace has a dot, which no namespace can have, so only cluster-wide bindings apply in it.
	noNamespace = "cluster-wide.invalid"

	authorizationPath = "/apis/authorization.k8s.io/v1/"
)

type rights struct {
	client       *client
	facts        *Facts
	impersonated rest.ImpersonationConfig

	user    memo[struct{}, authenticationv1.UserInfo]
	rules   memo[string, []rbacv1.PolicyRule]
	allowed memo[string, bool]
}

func (r *rights) User(ctx context.Context) (authenticationv1.UserInfo, error) {
	return r.user.get(ctx, struct{}{}, func() (authenticationv1.UserInfo, error) {
		standIn := authenticationv1.UserInfo{
			Username: cmp.Or(r.impersonated.UserName, standInUser),
			Groups:   append([]string{"system:authenticated"}, r.impersonated.Groups...),
		}
		reviews := authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews").GroupResource()
		resource, api, served := r.facts.Resource(reviews)
		if !served {
			return standIn, nil
		}
		answer, err := review(ctx, r.client, collectionPath(resource, &api, ""), authenticationv1.SelfSubjectReview{})
		if errors.Is(err, ErrUnreadable) {
			return standIn, nil
		}
		if err != nil {
			return authenticationv1.UserInfo{}, err
		}
		return answer.Status.UserInfo, nil
	})
}

func (r *rights) Rules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	return r.rules.get(ctx, namespace, func() ([]rbacv1.PolicyRule, error) {
		path := authorizationPath + "selfsubjectrulesreviews"
		answer, err := review(ctx, r.client, path, authorizationv1.SelfSubjectRulesReview{
			Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: cmp.Or(namespace, noNamespace)},
		})
		if err != nil {
			return nil, err
		}
		var rules []rbacv1.PolicyRule
		for _, rule := range answer.Status.ResourceRules {
			rules = append(rules, rbacv1.PolicyRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups,
				Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
		// These count only cluster-wide, and a Role could not hold them.
		if namespace == "" {
			for _, rule := range answer.Status.NonResourceRules {
				rules = append(rules, rbacv1.PolicyRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
			}
		}
		return rules, nil
	})
}

func (r *rights) Allows(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	return r.allowed.get(ctx, action.String(), func() (bool, error) {
		path := authorizationPath + "selfsubjectaccessreviews"
		answer, err := review(ctx, r.client, path, authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action},
		})
		return err == nil && answer.Status.Allowed, err
	})
}

func review[T any](ctx context.Context, c *client, path string, question T) (*T, error) {
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	answer, err := ask[T](ctx, c, call{path: path, body: body})
	if err != nil {
		return nil, fmt.Errorf("asking the target about its user: %w", err)
	}
	return answer, nil
}
