package gate

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/kube/crd"
	"github.com/chartcheck/chartcheck/render"
)

func isCRD(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind() == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
}

func (o *Observer) countInstances(ctx context.Context, step *Step) error {
	definition := o.mirror.KnownCRD(step.Stated.GetName())
	if step.Resource != mirror.CRDs || definition == nil {
		return nil
	}
	err := o.mirror.Visit(ctx, target.Query{Resource: definition.Resource(), MetadataOnly: true}, func(*unstructured.Unstructured) error {
		step.Instances++
		return nil
	})
	if errors.Is(err, target.ErrUnreadable) {
		step.Instances, err = -1, nil
	}
	return err
}

// compareCRDs sets each CRD that the chart ships beside the cluster's, before and after.
func (o *Observer) compareCRDs(ctx context.Context) error {
	var shipped []*ShippedCRD
	for _, object := range o.evidence.Run.CRDs {
		if object.Stated.GetKind() != "CustomResourceDefinition" {
			continue
		}
		each := &ShippedCRD{Object: object}
		for _, step := range o.evidence.Steps {
			if step.Phase == render.PhaseCRDs && step.Template == object.Template && step.Stated.GetName() == object.Stated.GetName() &&
				(each.Step == nil || each.Step.Kept) {
				each.Step = step
			}
		}
		shipped = append(shipped, each)
	}
	for _, step := range o.evidence.Steps {
		if step.Resource == mirror.CRDs && step.Verb == render.VerbWrite && step.Phase != render.PhaseCRDs {
			shipped = append(shipped, &ShippedCRD{Object: step.Object, Step: step})
		}
	}
	for _, each := range shipped {
		if err := o.compareCRD(ctx, each); err != nil {
			return fmt.Errorf("comparing CRD %s: %w", each.Object.Stated.GetName(), err)
		}
	}
	o.evidence.CRDs = shipped
	return nil
}

func (o *Observer) compareCRD(ctx context.Context, shipped *ShippedCRD) (err error) {
	name := shipped.Object.Stated.GetName()
	if err := o.rememberCRD(ctx, name); err != nil {
		return err
	}
	shipped.Before, shipped.After, shipped.Writer = o.crdsBefore[name], o.mirror.KnownCRD(name), o.crdWriters[name]
	shipped.Unknown = shipped.Before != nil && shipped.Before.Rebuilt
	written := shipped.Step != nil && shipped.Step.Succeeded()
	if shipped.After == nil || shipped.Unknown || written && shipped.Before == nil {
		return nil
	}
	after, err := shipped.After.Full()
	if err != nil {
		return err
	}
	shipped.Leftovers = crd.Leftovers(after)
	if !written {
		// What Helm never applies, it never reads: a CRD that does not convert has no fault here.
		if stated, err := crd.From(shipped.Object.Stated); err == nil && isCRD(shipped.Object.Stated) {
			shipped.Differences = crd.Differences(after, stated)
		}
		return nil
	}
	before, err := shipped.Before.Full()
	if err != nil || len(crd.Differences(before, after)) == 0 || o.replayed.Has(name) {
		return err
	}
	o.replayed.Insert(name)
	shipped.Old, shipped.New = before, after
	return o.replay(ctx, shipped)
}
