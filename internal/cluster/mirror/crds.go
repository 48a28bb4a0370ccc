package mirror

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/catalog"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// CRDs are the cluster's as they would now be, as far as the plan has needed them.
type CRDs struct {
	mirror *Mirror
	known  map[string]*crd.Stored
	// servedAs is the version that the sandbox stores in place of calling a CRD's conversion webhook.
	servedAs map[string]string
	apis     atomic.Pointer[catalog.Catalog]
}

// APIs are the target's, with what the plan's CRDs have made of them. It is safe for concurrent use.
func (c *CRDs) APIs() catalog.Catalog {
	return *c.apis.Load()
}

func (c *CRDs) announce(definition *crd.Stored) {
	c.apis.Store(new(c.APIs().Replaced(definition.Resource().GroupResource(), crd.Resources(definition.Outline))))
}

// Known returns a CRD that the plan has already copied or written, or nil.
func (c *CRDs) Known(name string) *crd.Stored {
	return c.known[name]
}

// Get copies a CRD. It returns nil if the cluster has none of this name, or it cannot be read.
func (c *CRDs) Get(ctx context.Context, name string) (*crd.Stored, error) {
	ref := Ref{crd.Resource, "", name}
	if c.mirror.State.isKnown(ref) {
		return c.known[name], nil
	}
	_, err := c.mirror.Fetch(ctx, ref)
	if errors.Is(err, target.ErrUnreadable) {
		var object *unstructured.Unstructured
		if object, err = rebuild(ctx, c.mirror.State.Target, c.APIs(), schema.ParseGroupResource(name)); err == nil {
			err = c.mirror.keep(ctx, ref, object)
		}
		if err == nil && object != nil {
			c.mirror.Gaps.Add(evidence.GapSchema, name)
			c.known[name].Rebuilt = true
		}
	}
	return c.known[name], err
}

func (c *CRDs) keep(ctx context.Context, object *unstructured.Unstructured) error {
	parking := c.mirror.Lease.Parking
	parked := parking.Claim(object.GetName(), func(parked pool.ParkedCRD) bool {
		return parked.Creation == "" && reflect.DeepEqual(parked.Object, object)
	})
	if parked == nil {
		definition, err := crd.NewStored(object)
		if err == nil {
			err = c.mirror.Seed(ctx, crd.Resource, object)
		}
		if err != nil {
			return err
		}
		parked = &pool.ParkedCRD{Stored: definition}
		parking.Park(*parked)
	}
	key := RefTo(crd.Resource, object).Key()
	assumed := c.mirror.State.assumed[key] != nil && !c.mirror.State.sketched[key]
	c.known[object.GetName()] = &crd.Stored{Object: parked.Object, Outline: parked.Outline, Assumed: assumed}
	return nil
}

// Serve makes the sandbox serve a resource. It returns false if only the target can: the
// resource is an aggregated API's, or one that the target has switched on.
func (c *CRDs) Serve(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	if c.mirror.Lease.ServesItself(resource) {
		return true, nil
	}
	name := resource.GroupResource().String()
	definition, err := c.Get(ctx, name)
	if err != nil || definition == nil {
		return false, err
	}
	if definition.ConvertsByWebhook() && c.servedAs[name] != resource.Version {
		c.servedAs[name] = resource.Version
		if err := c.mirror.Seed(ctx, crd.Resource, definition.WithoutConversion(resource.Version)); err != nil {
			return false, err
		}
	}
	return true, c.mirror.Lease.Settle(ctx, resource.GroupResource())
}

// Unpark returns the answer to a request that would create a CRD, if an earlier plan left that.
func (c *CRDs) Unpark(name, request string) *pool.ParkedCRD {
	parked := c.mirror.Lease.Parking.Claim(name, func(parked pool.ParkedCRD) bool {
		return parked.Creation == request && c.conflictOf(parked.Outline) == ""
	})
	if parked != nil {
		key := RefTo(crd.Resource, parked.Object).Key()
		c.mirror.absent.Delete(key)
		c.known[name] = parked.Stored
		c.mirror.State.write(key, parked.Object)
		c.announce(parked.Stored)
	}
	return parked
}

// establish does at once what the server's controllers would: they take two more writes of the
// whole CRD, and the server then delays each new object of the kind by two seconds.
func (c *CRDs) establish(ctx context.Context, stored *unstructured.Unstructured) error {
	definition, err := crd.NewStored(stored)
	if err != nil {
		return err
	}
	isNew := c.known[stored.GetName()] == nil
	c.known[stored.GetName()] = definition
	if definition.Conflict = c.conflictOf(definition.Outline); definition.Conflict != "" && isNew {
		// The embedded server has established it all the same.
		return c.setStatus(ctx, definition, apiextensionsv1.CustomResourceDefinitionStatus{
			StoredVersions: definition.Outline.Status.StoredVersions,
		})
	} else if definition.Conflict != "" {
		return nil
	}
	c.announce(definition)
	return c.setStatus(ctx, definition, crd.Established(definition.Outline).Status)
}

func (c *CRDs) setStatus(
	ctx context.Context, definition *crd.Stored, status apiextensionsv1.CustomResourceDefinitionStatus,
) error {
	if equality.Semantic.DeepEqual(status, definition.Outline.Status) {
		return nil
	}
	encoded, err := crd.ToUnstructured(&apiextensionsv1.CustomResourceDefinition{Status: status})
	if err != nil {
		return err
	}
	definition.Object = &unstructured.Unstructured{Object: maps.Clone(definition.Object.Object)}
	definition.Object.Object["status"] = encoded.Object["status"]
	c.mirror.State.write(RefTo(crd.Resource, definition.Object).Key(), definition.Object)
	return c.mirror.Seed(ctx, crd.Resource, definition.Object)
}

func (c *CRDs) forget(name string) {
	if definition := c.known[name]; definition != nil {
		c.apis.Store(new(c.APIs().Replaced(definition.Resource().GroupResource(), nil)))
		delete(c.known, name)
	}
}

// conflictOf returns the resource that already has one of a CRD's names. The server cannot say,
// as the sandbox holds only the CRDs that the plan needs.
func (c *CRDs) conflictOf(definition *apiextensionsv1.CustomResourceDefinition) string {
	for _, entry := range c.APIs().Entries(definition.Spec.Group) {
		other := &apiextensionsv1.CustomResourceDefinition{}
		other.Name, other.Spec.Group = entry.Resource.GroupResource().String(), definition.Spec.Group
		other.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{
			Plural: entry.Name, Singular: entry.SingularName, Kind: entry.Kind, ShortNames: entry.ShortNames,
		}
		if !crd.Compatible(definition, other) {
			return other.Name
		}
	}
	return ""
}

// AsBefore runs work while the sandbox serves an earlier form of a CRD.
func (c *CRDs) AsBefore(ctx context.Context, earlier *crd.Stored, version string, work func() error) error {
	if err := c.mirror.Seed(ctx, crd.Resource, earlier.WithoutConversion(version)); err != nil {
		return err
	}
	return errors.Join(work(), c.restore(ctx, earlier.Outline.Name))
}

func (c *CRDs) restore(ctx context.Context, name string) error {
	delete(c.servedAs, name)
	return c.mirror.Seed(ctx, crd.Resource, c.known[name].Object)
}
