package render

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
)

// overlap is how many writes of one kind go at once.
const overlap = 6

type infoList = []*resource.Info

// write is a step that is under way.
type write struct {
	step *Step
	send func() error
	done chan struct{}
}

// create gives Helm's client one object at a time, and keeps its errors from Helm.
func (d *deployment) create(infos infoList, real func(infoList) error) error {
	infos = slices.DeleteFunc(slices.Clone(infos), func(info *resource.Info) bool { return d.objects[info] == nil })
	if len(infos) == 0 && !d.emptied {
		empty := d.last
		empty.Item, empty.Stated = -1, parseLeniently("")
		d.run.Steps = append(d.run.Steps, &Step{Object: &empty, Verb: VerbBuild, Err: real(nil)})
	}
	for _, info := range infos {
		d.applied = d.applied || d.objects[info].Phase == PhaseManifest
		d.startWrite(info, func() error { return real(infoList{info}) })
	}
	if d.last.Phase == PhaseCRDs {
		// Each file of crds/ comes in a call of its own, and they do not depend on each other.
		return d.abort(nil)
	}
	return d.flush()
}

// update is the real Update taken apart: each target with its original, then each deletion.
func (d *deployment) update(originals, targets infoList, real func(originals, targets infoList) (deleted int, err error)) error {
	// With nothing to do, it can fail only on flags that exclude each other.
	if _, err := real(nil, nil); err != nil {
		return err
	}
	d.applied = true
	left := map[helmKey]*resource.Info{}
	for _, original := range slices.Backward(originals) {
		left[keyOf(original)] = original
	}
	for _, target := range targets {
		var original infoList
		if found := left[keyOf(target)]; found != nil {
			original = infoList{found}
		}
		d.startWrite(target, func() error {
			_, err := real(original, infoList{target})
			return err
		})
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
				step.Ignored = d.refusals.denial(object)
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

// remove deletes hooks.
func (d *deployment) remove(infos infoList, real func(infoList) []error) []error {
	for _, info := range infos {
		step := &Step{Object: d.objects[info], Verb: VerbDelete, Alone: true}
		d.start(step, func() error { return errors.Join(real(infoList{info})...) })
	}
	if err := d.flush(); err != nil {
		return []error{err}
	}
	return nil
}

func (d *deployment) startWrite(info *resource.Info, send func() error) {
	step := &Step{Object: d.objects[info], Verb: VerbWrite, Sent: contentOf(info)}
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
	record := &unstructured.Unstructured{}
	record.SetAPIVersion("v1")
	record.SetKind("Secret")
	record.SetNamespace(d.options.StorageNamespace)
	record.SetName(name)
	object := &Object{Phase: PhaseRecord, Item: -1, Stated: record, Resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}}
	if d.options.ConfigMapDriver {
		record.SetKind("ConfigMap")
		object.Resource.Resource = "configmaps"
	}
	step := &Step{Object: object, Verb: VerbWrite, Sent: record, Alone: true}
	d.start(step, send)
	err := d.flush()
	d.record = step
	return err
}

// updateRecord leaves out the writes that only note a hook's progress: Helm ignores their
// errors, and each compresses the whole release anew.
func (d *deployment) updateRecord(pending bool, send func() error) error {
	if pending || d.record == nil || d.record.Err != nil || d.aborted != nil || d.cluster.Disposable && !d.run.Upgrade {
		return nil
	}
	err := send()
	if !d.run.Upgrade {
		d.record.Ignored = err
	}
	return err
}

// start lets steps of one kind overlap, as Helm does. The observer still sees them in order.
func (d *deployment) start(step *Step, send func() error) {
	if slices.ContainsFunc(d.pending, func(w *write) bool {
		return w.step.Alone || w.step.Resource != step.Resource || w.step.identity() == step.identity()
	}) {
		_ = d.flush()
	}
	if len(d.pending) == overlap {
		d.finishOldest()
	}
	if d.abort(nil) != nil || d.abort(d.cluster.Observer.Before(d.ctx, step)) != nil {
		return
	}
	if step.Alone && d.flush() != nil {
		return
	}
	w := &write{step: step, done: make(chan struct{}), send: func() error {
		if err := send(); err != nil {
			return d.refusals.restore(err, step.Object)
		}
		return nil
	}}
	d.run.Steps, d.pending = append(d.run.Steps, step), append(d.pending, w)
	go func() {
		defer close(w.done)
		if !step.Skipped {
			step.Err = w.send()
		}
	}()
}

func (d *deployment) flush() error {
	for len(d.pending) > 0 {
		d.finishOldest()
	}
	return d.abort(nil)
}

func (d *deployment) finishOldest() {
	w := d.pending[0]
	d.pending = d.pending[1:]
	<-w.done
	for d.abort(nil) == nil {
		again, err := d.cluster.Observer.After(d.ctx, w.step)
		if d.abort(err) != nil || !again {
			return
		}
		w.step.Err = w.send()
	}
}
