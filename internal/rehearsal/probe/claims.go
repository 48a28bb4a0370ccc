package probe

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chartcheck/chartcheck/internal/cluster/mirror"
	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/render"
)

// findUnboundClaims leaves a blank cluster alone, as it says nothing of the real one's storage.
func (p probe) findUnboundClaims(ctx context.Context) error {
	if p.Cluster.Blank {
		return nil
	}
	provided := map[string]bool{}
	for _, entry := range p.Journal {
		if entry.Phase != render.PhaseManifest || !entry.Did(render.VerbWrite) || entry.Before != nil {
			continue
		}
		for _, spec := range claimSpecs(entry.Stored) {
			path := spec.Child("storageClassName")
			value, _ := path.Get(entry.Stored.Object)
			class, _ := value.(string)
			if _, bound := spec.Child("volumeName").Get(entry.Stored.Object); class == "" || bound {
				continue
			}
			if _, asked := provided[class]; !asked {
				var err error
				if provided[class], err = p.providesClass(ctx, class); err != nil {
					return err
				}
			}
			if !provided[class] {
				p.Claims = append(p.Claims, evidence.UnboundClaim{Object: entry.Object, Path: path, Class: class})
			}
		}
	}
	return nil
}

func claimSpecs(object *unstructured.Unstructured) (specs []fieldpath.Path) {
	switch object.GetAPIVersion() + " " + object.GetKind() {
	case "v1 PersistentVolumeClaim":
		return []fieldpath.Path{fieldpath.Keys("spec")}
	case "apps/v1 StatefulSet":
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		templates, _, _ := unstructured.NestedSlice(object.Object, "spec", "volumeClaimTemplates")
		for i := 0; replicas > 0 && i < len(templates); i++ {
			specs = append(specs, fieldpath.Keys("spec", "volumeClaimTemplates").Item(i).Child("spec"))
		}
	}
	return specs
}

// providesClass takes what cannot be read for provided.
func (p probe) providesClass(ctx context.Context, class string) (bool, error) {
	classes := storagev1.SchemeGroupVersion.WithResource("storageclasses")
	found, err := p.mirror.State.Get(ctx, mirror.Ref{Resource: classes, Name: class})
	provided := found != nil
	if err == nil && !provided {
		volumes := target.Query{Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumes")}
		err = p.mirror.State.List(ctx, volumes, func(volume *unstructured.Unstructured) error {
			its, _, _ := unstructured.NestedString(volume.Object, "spec", "storageClassName")
			provided = provided || its == class
			return nil
		})
	}
	if errors.Is(err, target.ErrUnreadable) {
		return true, nil
	}
	return provided, err
}
