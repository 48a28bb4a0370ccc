package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/refusal"
	"github.com/chartcheck/chartcheck/render"
)

// replayPage is how many suspect objects are held before they are tried on the old schema.
const replayPage = 200

type suspect struct {
	object *unstructured.Unstructured
	harm   []Harmed
}

// replay submits the cluster's objects of a changed CRD as new ones. What the new schema does to
// one counts only if the old schema did not.
func (o *Observer) replay(ctx context.Context, shipped *ShippedCRD) error {
	resource, found := commonVersion(shipped.Before.Resource(), shipped.Old, shipped.New)
	if !found {
		return nil
	}
	// The release's own objects have just been judged in their new form.
	own := sets.New[string]()
	for _, step := range o.evidence.Steps {
		if step.Resource.GroupResource() == resource.GroupResource() && step.Verb == render.VerbWrite {
			own.Insert(step.Stated.GetNamespace() + "/" + step.Stated.GetName())
		}
	}
	var page []suspect
	err := o.mirror.Visit(ctx, target.Query{Resource: resource}, func(object *unstructured.Unstructured) error {
		if own.Has(object.GetNamespace() + "/" + object.GetName()) {
			return nil
		}
		if _, err := o.mirror.Serve(ctx, resource); err != nil {
			return err
		}
		harm, err := o.harmTo(ctx, resource, object)
		if len(harm) > 0 {
			page = append(page, suspect{object, harm})
		}
		if err == nil && len(page) == replayPage {
			page, err = nil, o.keepNewHarm(ctx, shipped, resource, page)
		}
		return err
	})
	if shipped.Unreplayed = errors.Is(err, target.ErrUnreadable); err != nil && !shipped.Unreplayed {
		return err
	}
	return o.keepNewHarm(ctx, shipped, resource, page)
}

// commonVersion prefers the version that the objects were stored at.
func commonVersion(stored schema.GroupVersionResource, old, updated *apiextensionsv1.CustomResourceDefinition) (schema.GroupVersionResource, bool) {
	serves := func(definition *apiextensionsv1.CustomResourceDefinition, name string) bool {
		return slices.ContainsFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name == name && v.Served
		})
	}
	if serves(updated, stored.Version) {
		return stored, true
	}
	for _, version := range old.Spec.Versions {
		if version.Served && serves(updated, version.Name) {
			return stored.GroupResource().WithVersion(version.Name), true
		}
	}
	return stored, false
}

func (o *Observer) keepNewHarm(ctx context.Context, shipped *ShippedCRD, resource schema.GroupVersionResource, page []suspect) error {
	if len(page) == 0 {
		return nil
	}
	return o.mirror.WithCRD(ctx, shipped.Before.Object, resource.Version, func() error {
		for _, each := range page {
			earlier, err := o.harmTo(ctx, resource, each.object)
			if err != nil {
				return err
			}
			for _, harm := range each.harm {
				if !slices.ContainsFunc(earlier, func(old Harmed) bool { return slices.Equal(old.Field, harm.Field) && old.Problem == harm.Problem }) {
					shipped.Harmed = append(shipped.Harmed, harm)
				}
			}
		}
		return nil
	})
}

func (o *Observer) harmTo(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured) ([]Harmed, error) {
	fresh := object.DeepCopy()
	delete(fresh.Object, "metadata")
	fresh.SetAPIVersion(resource.GroupVersion().String())
	fresh.SetName(object.GetName())
	if object.GetNamespace() != "" {
		// Validation comes before any policy of this namespace, and the sandbox always has it.
		fresh.SetNamespace(metav1.NamespacePublic)
	}
	trial, err := o.mirror.Try(ctx, mirror.Create, mirror.RefTo(resource, fresh), fresh)
	if err != nil {
		return nil, err
	}
	var harm []Harmed
	dropped, _ := refusal.UnknownFields(trial.Warnings, fresh)
	for _, path := range dropped {
		harm = append(harm, Harmed{Namespace: object.GetNamespace(), Name: object.GetName(), Field: path})
	}
	for _, fault := range refusal.Read(trial.Err, fresh) {
		switch fault.Kind {
		case refusal.ServerFault:
			return nil, fmt.Errorf("the sandbox failed to judge %s: %w", mirror.RefTo(resource, object), trial.Err)
		case refusal.Invalid:
			harm = append(harm, Harmed{object.GetNamespace(), object.GetName(), fault.Path, fault.Message})
		}
	}
	return harm, nil
}
