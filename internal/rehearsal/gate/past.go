package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/render"
)

// An operation that stands for an earlier deploy must leave the cluster as that has since become.

// Age binds the claims that it has created.
func (g *Gate) Age(ctx context.Context, journal []*evidence.Entry) (err error) {
	for _, entry := range journal {
		if entry.Did(render.VerbWrite) && entry.Before == nil && entry.Stored != nil {
			err = errors.Join(err, g.controllers.Bind(ctx, mirror.RefTo(entry.Resource, entry.Stored)))
		}
	}
	return err
}

// DropOutlived removes the release's Services that it no longer has, so that an older snapshot does
// not keep their addresses taken. It reports whether there were any.
func (g *Gate) DropOutlived(ctx context.Context, of render.Options, journal []*evidence.Entry) (bool, error) {
	query := target.Query{Resource: mirror.Services, Namespace: of.Namespace}
	services, err := target.All(ctx, g.Mirror.State, query)
	if errors.Is(err, target.ErrUnreadable) {
		return false, nil
	}
	dropped := false
	for _, service := range services {
		isIt := func(entry *evidence.Entry) bool { return entry.ID() == evidence.Identify(service) }
		if render.Owns(of.Release, of.Namespace, service) && !slices.ContainsFunc(journal, isIt) &&
			service.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
			dropped, err = true, errors.Join(err, g.drop(ctx, mirror.RefTo(mirror.Services, service)))
		}
	}
	return dropped, err
}

// drop goes through the server, as only that frees the addresses of a Service which it has.
func (g *Gate) drop(ctx context.Context, ref mirror.Ref) error {
	err := g.Mirror.Client.At(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing %s, which the base no longer has: %w", ref, err)
	}
	return g.Mirror.Wrote(ctx, ref, nil)
}
