package target

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/plan"
)

const wayOut = "use --no-cluster or --snapshot FILE to check without one"

// Open returns the target that spec chooses. It is blank only if spec says so, or if there is no
// kubeconfig at all: one that is broken, or whose cluster does not answer, is an error.
func Open(ctx context.Context, spec plan.Target) (Target, error) {
	switch {
	case spec.Blank && spec.Snapshot != "":
		return nil, errors.New("--no-cluster and --snapshot name different targets; give one of them")
	case spec.Blank:
		return blank{}, nil
	case spec.Snapshot != "":
		return openSnapshot(spec.Snapshot)
	}
	cluster, err := loadKubeconfig(spec.Connection)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which cluster to use: %w; mend that, or %s", err, wayOut)
	}
	if cluster == nil {
		return blank{}, nil
	}
	opened, err := openLive(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster of %s: %w; %s", cluster.description, err, wayOut)
	}
	return opened, nil
}

// All collects a list. With an error, it returns the objects that came before it.
func All(ctx context.Context, from Target, query Query) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	err := from.List(ctx, query, func(object *unstructured.Unstructured) error {
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

// blank is a cluster with nothing in it.
type blank struct{}

func (blank) Facts() *Facts {
	return &Facts{Kind: Blank, Description: "a blank cluster", Namespace: metav1.NamespaceDefault}
}

func (blank) Get(context.Context, schema.GroupVersionResource, string, string) (*unstructured.Unstructured, error) {
	return nil, nil
}

func (blank) List(context.Context, Query, func(*unstructured.Unstructured) error) error {
	return nil
}

func (blank) Schema(_ context.Context, kind schema.GroupVersionKind) (*apiextensionsv1.JSONSchemaProps, error) {
	return nil, noSchema(kind)
}

func (blank) Rights() Rights {
	return nil
}

func noSchema(kind schema.GroupVersionKind) error {
	return fmt.Errorf("the schema of %s is %w: the target has none", kindKey(kind), ErrUnreadable)
}

func kindKey(kind schema.GroupVersionKind) string {
	return kind.GroupVersion().String() + " " + kind.Kind
}
