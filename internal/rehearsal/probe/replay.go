package probe

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/render"
)

// replayPage is how many suspect objects are held before they are tried on the old schema.
const replayPage = 200

type suspect struct {
	object *unstructured.Unstructured
	harm   []evidence.Harmed
}

// replay submits the cluster's objects of a changed CRD as new ones. What the new schema does to
// one counts only if the old schema did not.
func (p probe) replay(ctx context.Context, shipped *evidence.ShippedCRD, old *crd.Stored) error {
	resource, found := commonVersion(old, shipped.After)
	if !found {
		return nil
	}
	// The release's own objects have just been judged in their new form.
	own := sets.New[string]()
	for _, entry := range p.Journal {
		if entry.Resource.GroupResource() == resource.GroupResource() && entry.Verb == render.VerbWrite {
			own.Insert(entry.Stated.GetNamespace() + "/" + entry.Stated.GetName())
		}
	}
	var page []suspect
	err := p.mirror.State.List(ctx, target.Query{Resource: resource}, func(object *unstructured.Unstructured) error {
		if own.Has(object.GetNamespace() + "/" + object.GetName()) {
			return nil
		}
		if _, err := p.mirror.CRDs.Serve(ctx, resource); err != nil {
			return err
		}
		harm, err := p.harmTo(ctx, resource, object)
		if len(harm) > 0 {
			page = append(page, suspect{object, harm})
		}
		if err == nil && len(page) == replayPage {
			page, err = nil, p.keepNewHarm(ctx, shipped, old, resource, page)
		}
		return err
	})
	if shipped.Unreplayed = errors.Is(err, target.ErrUnreadable); err != nil && !shipped.Unreplayed {
		return err
	}
	return p.keepNewHarm(ctx, shipped, old, resource, page)
}

// commonVersion prefers the version that the objects were stored at.
func commonVersion(old, updated *crd.Stored) (schema.GroupVersionResource, bool) {
	resource, versions := old.Resource(), []string{old.Resource().Version}
	for _, version := range old.Outline.Spec.Versions {
		if version.Served {
			versions = append(versions, version.Name)
		}
	}
	for _, resource.Version = range versions {
		if apihelpers.HasServedCRDVersion(updated.Outline, resource.Version) {
			return resource, true
		}
	}
	return resource, false
}

func (p probe) keepNewHarm(
	ctx context.Context, shipped *evidence.ShippedCRD, old *crd.Stored, at schema.GroupVersionResource, page []suspect,
) error {
	if len(page) == 0 {
		return nil
	}
	return p.mirror.CRDs.AsBefore(ctx, old, at.Version, func() error {
		for _, each := range page {
			earlier, err := p.harmTo(ctx, at, each.object)
			if err != nil {
				return err
			}
			for _, harm := range each.harm {
				isSame := func(other evidence.Harmed) bool { return reflect.DeepEqual(other, harm) }
				if !slices.ContainsFunc(earlier, isSame) {
					shipped.Harmed = append(shipped.Harmed, harm)
				}
			}
		}
		return nil
	})
}

func (p probe) harmTo(
	ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured,
) ([]evidence.Harmed, error) {
	fresh := object.DeepCopy()
	delete(fresh.Object, "metadata")
	fresh.SetAPIVersion(resource.GroupVersion().String())
	fresh.SetName(object.GetName())
	if object.GetNamespace() != "" {
		// Validation comes before any policy of this namespace, and the sandbox always has it.
		fresh.SetNamespace(metav1.NamespacePublic)
	}
	answer, err := p.mirror.Client.Try(ctx, plan.Create, resource, fresh)
	if err != nil {
		return nil, err
	}
	var harm []evidence.Harmed
	add := func(field fieldpath.Path, problem string) {
		harm = append(harm, evidence.Harmed{
			Namespace: object.GetNamespace(), Name: object.GetName(), Field: field, Problem: problem,
		})
	}
	dropped, _ := refusal.UnknownFields(answer.Warnings, fresh)
	for _, path := range dropped {
		add(path, "")
	}
	for _, fault := range refusal.Read(answer.Err, fresh) {
		switch fault.Kind {
		case refusal.ServerFault:
			return nil, fmt.Errorf("the sandbox failed to judge %s: %w", mirror.RefTo(resource, object), answer.Err)
		case refusal.Invalid:
			add(fault.Path, fault.Message)
		}
	}
	return harm, nil
}
