package target

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/plan"
)

const wayOut = "use --no-cluster or --snapshot FILE to check without one"

// Open returns the target that spec chooses. It is blank only if spec says so, or if there is no
// kubeconfig at all: one that is broken, or whose cluster does not answer, is an error. With no
// login, a credential plugin runs in this process.
func Open(ctx context.Context, spec plan.Target, login Login) (Target, error) {
	switch {
	case spec.Blank && spec.Snapshot != "":
		return nil, errors.New("--no-cluster and --snapshot name different targets; give one of them")
	case spec.Blank:
		return blank(), nil
	case spec.Snapshot != "":
		return openSnapshot(spec.Snapshot)
	}
	cluster, err := loadKubeconfig(spec.Connection)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which cluster to use: %w; mend that, or %s", err, wayOut)
	}
	if cluster == nil {
		return blank(), nil
	}
	if err := cluster.logIn(ctx, spec.Connection, login); err != nil {
		return nil, fmt.Errorf("cannot log in to the cluster of %s: %w; %s", cluster.description, err, wayOut)
	}
	opened, err := openLive(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster of %s: %w; %s", cluster.description, err, wayOut)
	}
	return opened, nil
}

// Lister is a Target, or what stands in for one.
type Lister interface {
	List(ctx context.Context, query Query, visit func(*unstructured.Unstructured) error) error
}

// All collects a list. With an error, it returns the objects that came before it.
func All(ctx context.Context, from Lister, query Query) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	err := from.List(ctx, query, func(object *unstructured.Unstructured) error {
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

// blank is a cluster with nothing in it: a snapshot that serves no API.
func blank() Target {
	return &snapshot{facts: Facts{Kind: Blank, Description: "a blank cluster", Namespace: metav1.NamespaceDefault}}
}

func noSchema(kind schema.GroupVersionKind) error {
	return fmt.Errorf("the schema of %s is %w: the target has none", kindKey(kind), ErrUnreadable)
}

func kindKey(kind schema.GroupVersionKind) string {
	return kind.GroupVersion().String() + " " + kind.Kind
}
