package parity

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/chartcheck/chartcheck/sandbox"
)

var definitions = apiextensionsv1.Resource("customresourcedefinitions")

// awaitCRDs waits until the server has judged each CRD, and discovery has their kinds and no others.
func (c *Cluster) awaitCRDs(ctx context.Context) error {
	client := apiextensions.NewForConfigOrDie(c.Config()).CustomResourceDefinitions()
	served := func(ctx context.Context) (bool, error) {
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		want := sets.New[string]()
		for _, crd := range list.Items {
			switch {
			case sandbox.IsInternal("", crd.Name), isNeverServed(&crd):
				continue
			case crd.DeletionTimestamp != nil, !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established):
				return false, nil
			}
			if err := backdate(ctx, client, &crd); apierrors.IsConflict(err) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			for _, version := range crd.Spec.Versions {
				if version.Served {
					want.Insert(crd.Spec.Group + "/" + version.Name + "/" + crd.Spec.Names.Plural)
				}
			}
		}
		return want.Equal(c.customResources()), nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, patience, true, served); err != nil {
		return fmt.Errorf("waiting for the CRDs to be served: %w", err)
	}
	return nil
}

func isNeverServed(crd *apiextensionsv1.CustomResourceDefinition) bool {
	established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
	return apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted) ||
		established != nil && established.Reason == "InvalidCABundle"
}

// backdate avoids the two seconds for which the server holds each create of a kind that is new.
func backdate(
	ctx context.Context, client apiextensions.CustomResourceDefinitionInterface,
	crd *apiextensionsv1.CustomResourceDefinition,
) error {
	longAgo := metav1.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
	if established.LastTransitionTime.Equal(&longAgo) {
		return nil
	}
	established.LastTransitionTime = longAgo
	_, err := client.UpdateStatus(ctx, crd, metav1.UpdateOptions{FieldManager: controllerName})
	return err
}

func (c *Cluster) customResources() sets.Set[string] {
	found := sets.New[string]()
	// An aggregated API with no server fails its own group only.
	_, lists, _ := c.typed.Discovery().ServerGroupsAndResources()
	for _, list := range lists {
		group, _, _ := strings.Cut(list.GroupVersion, "/")
		if !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") || sandbox.IsInternal("", group) {
			continue
		}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				found.Insert(list.GroupVersion + "/" + resource.Name)
			}
		}
	}
	return found
}

// AwaitPublished waits until the OpenAPI index has each CRD's group. Until then Helm asks for the
// list of CRDs, and if its user may not, validates their objects itself.
func (c *Cluster) AwaitPublished(ctx context.Context) error {
	published := func(context.Context) (bool, error) {
		paths, err := c.typed.Discovery().OpenAPIV3().Paths()
		if apierrors.IsNotFound(err) {
			// The server is too old to have the index.
			return true, nil
		}
		for resource := range c.customResources() {
			document := paths["apis/"+path.Dir(resource)]
			if document == nil {
				return false, err
			}
			if _, err := document.Schema(runtime.ContentTypeJSON); err != nil {
				return false, nil
			}
		}
		return true, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, published); err != nil {
		return fmt.Errorf("waiting for the CRDs to be published: %w", err)
	}
	return nil
}
