package render

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/kube/record"
)

type infoList = []*resource.Info

// create gives Helm's client one object at a time, and keeps its errors from Helm.
func (d *deployment) create(infos infoList, real func(infoList) error) error {
	infos = slices.DeleteFunc(slices.Clone(infos), func(info *resource.Info) bool { return d.objects[info] == nil })
	if len(infos) == 0 && !d.emptied {
		empty := d.last
		empty.Item, empty.Stated = -1, parseLeniently("")
		d.refuse(&Step{Object: &empty, Verb: VerbBuild, Err: real(nil)})
	}
	for _, info := range infos {
		d.startWrite(info, false, func() error { return real(infoList{info}) })
	}
	if d.last.Phase == PhaseCRDs {
		// Each file of crds/ comes in a call of its own, and they do not depend on each other.
		return d.abort(nil)
	}
	return d.flush()
}

// updateFunc is the real kube client's Update.
type updateFunc func(originals, targets infoList) (deleted int, err error)

// update is the real Update taken apart: one by one each target with its original, then each deletion.
func (d *deployment) update(originals, targets infoList, real updateFunc) error {
	// With nothing to do, it can fail only on flags that exclude each other.
	if _, err := real(nil, nil); err != nil {
		return err
	}
	left := map[helmKey]*resource.Info{}
	for _, original := range slices.Backward(originals) {
		left[keyOf(original)] = original
	}
	for _, target := range targets {
		var original infoList
		if found := left[keyOf(target)]; found != nil {
			original = infoList{found}
		}
		d.startWrite(target, true, func() error {
			_, err := real(original, infoList{target})
			return err
		})
	}
	// A write that is under way sets its target's name from the server's answer.
	if err := d.flush(); err != nil {
		return err
	}
	for _, target := range targets {
		delete(left, keyOf(target))
	}
	for _, original := range originals {
		object := d.objects[original]
		if left[keyOf(original)] != original || object == nil || d.isOnlyLeftOut(object) {
			continue
		}
		step := &Step{Object: object, Verb: VerbDelete, Alone: true}
		d.start(step, func() error {
			deleted, err := real(infoList{original}, nil)
			if step.Kept = deleted == 0; step.Kept && err == nil {
				step.Ignored = d.statuses.denial(object)
			}
			return err
		})
	}
	return d.flush()
}

// isOnlyLeftOut is true of an object that the new manifest has, but that this run did not give to Helm.
func (d *deployment) isOnlyLeftOut(object *Object) bool {
	id := object.identity()
	return d.unadoptable.Has(id) || d.unbuilt.Has(identity{kind: id.kind, name: id.name})
}

type helmKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(info *resource.Info) helmKey {
	return helmKey{info.Mapping.GroupVersionKind.GroupKind(), info.Namespace, info.Name}
}

// remove deletes hooks, and the objects of an uninstall.
func (d *deployment) remove(infos infoList, real func(infoList) []error) []error {
	for _, info := range infos {
		step := &Step{Object: d.byContent[contentOf(info)], Verb: VerbDelete, Alone: true}
		d.start(step, func() error { return errors.Join(real(infoList{info})...) })
	}
	if err := d.flush(); err != nil {
		return []error{err}
	}
	return nil
}

func (d *deployment) startWrite(info *resource.Info, alone bool, send func() error) {
	step := &Step{Object: d.objects[info], Verb: VerbWrite, Sent: contentOf(info), Alone: alone}
	d.steps[info] = step
	info.Client = resource.NewClientWithOptions(info.Client, func(request *rest.Request) {
		request.WarningHandler(warningsOf{step})
	})
	d.start(step, func() error {
		info.Object = step.Sent
		err := send()
		switch {
		case err == nil:
			step.Stored = contentOf(info)
		case apierrors.IsAlreadyExists(err) && (step.Phase == PhaseCRDs || step.Phase == PhaseNamespace):
			step.Kept, err = true, nil
		}
		return err
	})
}

type warningsOf struct{ step *Step }

func (w warningsOf) HandleWarningHeader(_ int, _, text string) {
	if !slices.Contains(w.step.Warnings, text) {
		w.step.Warnings = append(w.step.Warnings, text)
	}
}

// writeRecord stores the release. Helm goes on if that fails, as the failure is in the step.
func (d *deployment) writeRecord(name string, send func() error) error {
	stated := &unstructured.Unstructured{}
	stated.SetAPIVersion("v1")
	stated.SetKind("Secret")
	stated.SetNamespace(d.options.StorageNamespace)
	stated.SetName(name)
	object := &Object{
		Phase: PhaseRecord, Item: -1, Stated: stated, Resource: record.Resource(d.options.ConfigMapDriver),
	}
	if d.options.ConfigMapDriver {
		stated.SetKind("ConfigMap")
	}
	d.record = &Step{Object: object, Verb: VerbWrite, Sent: stated, Alone: true}
	if d.start(d.record, send); d.parsed != nil {
		// Compressing the record takes long, and one core.
		d.findDroppedHooks()
	}
	return d.flush()
}

// updateRecord leaves out the writes that only note a hook's progress: Helm ignores their
// errors, and each compresses the whole release anew.
func (d *deployment) updateRecord(pending bool, send func() error) error {
	if pending || d.record == nil || d.record.Err != nil || d.aborted != nil || d.cluster.Disposable && !d.run.Upgrade {
		return nil
	}
	err := send()
	if err != nil && !d.run.Upgrade {
		d.record.Ignored = err
		d.announce(d.record)
	}
	return err
}
