package render

import (
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// buildFunc is the real kube client's Build.
type buildFunc func(reader io.Reader, validate bool) ([]*resource.Info, error)

// build has Helm's client build each document on its own, so that one bad document is recorded
// and the rest go on.
func (d *deployment) build(reader io.Reader, validate bool, real buildFunc) ([]*resource.Info, error) {
	data, err := io.ReadAll(reader)
	if err := d.abort(err); err != nil {
		return nil, err
	}
	stream := string(data)
	if d.last, err = d.origin(stream); err != nil {
		return nil, d.abort(err)
	} else if d.last.Phase == PhaseManifest && d.manifest != nil {
		return d.manifest, nil
	}
	cut := split
	if d.last.Phase == PhaseCRDs {
		cut = d.cache.split
	}
	documents := cut(d.last.Template, stream)
	// Any kind but a CRD may depend on the CRDs that are still being written.
	if slices.ContainsFunc(documents, func(doc document) bool { return d.cache.parsed.get(doc.raw) == nil }) {
		if err := d.flush(); err != nil {
			return nil, err
		}
	}
	infos, objects := d.buildDocuments(documents, validate, real)
	switch d.last.Phase {
	case PhaseManifest:
		d.manifest, d.run.Manifest = append(infoList{}, infos...), stream
	case PhaseStored:
		d.stored = infos
	case PhaseCRDs:
		if len(infos) == 0 {
			// Helm 4 would stop here; create takes this for the empty list that it is.
			infos = []*resource.Info{{}}
		}
	}
	if d.aborted != nil {
		return nil, d.aborted
	}
	return infos, d.abort(d.observer.Built(d.ctx, objects))
}

type builtDocument struct {
	infos []*resource.Info
	// stated is set when the cache has it.
	stated *unstructured.Unstructured
	err    error
}

func (d *deployment) buildDocuments(documents []document, validate bool, real buildFunc) (infoList, []*Object) {
	var infos infoList
	var objects []*Object
	d.emptied = false
	results := mapInParallel(documents, func(doc document) builtDocument {
		return d.buildDocument(doc, validate, real)
	})
	for i, result := range results {
		whole := Object{Phase: d.last.Phase, Template: documents[i].template, Text: documents[i].text(), Item: -1}
		if result.err != nil {
			d.recordUnbuilt(whole, documents[i].raw, result.err)
			continue
		}
		isList := len(result.infos) > 1 ||
			strings.Contains(whole.Text, "List") && result.stated == nil && parseLeniently(documents[i].raw).IsList()
		for index, info := range result.infos {
			object := whole
			object.Resource, object.Stated = info.Mapping.Resource, result.stated
			if object.Stated == nil {
				object.Stated = contentOf(info).DeepCopy()
			}
			if isList {
				object.Item = index
			}
			if object.Phase == PhaseManifest && d.unadoptable.Has(object.identity()) {
				continue
			}
			d.objects[info], d.byContent[contentOf(info)] = &object, &object
			infos, objects = append(infos, info), append(objects, &object)
		}
	}
	return infos, objects
}

func (d *deployment) buildDocument(doc document, validate bool, real buildFunc) builtDocument {
	if known := d.cache.parsed.get(doc.raw); known != nil && (!validate || d.cluster.ValidatesFields) {
		stub := `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}`
		if infos, err := real(strings.NewReader(stub), false); err == nil {
			infos[0].Name, infos[0].Object = known.GetName(), withOwnMetadata(known)
			return builtDocument{infos: infos, stated: known}
		}
	}
	raw := doc.raw
	if d.last.Phase == PhaseManifest || d.last.Phase == PhaseStored {
		// In Helm's stream a comment comes first, so a leading brace does not make it JSON.
		raw = "---\n" + raw
	}
	infos, err := real(strings.NewReader(raw), validate)
	if err == nil && len(infos) == 1 && crd.Is(contentOf(infos[0])) && !strings.Contains(doc.raw, "kind: List") {
		stated := withOwnMetadata(contentOf(infos[0]))
		d.cache.put(doc.raw, stated)
		return builtDocument{infos: infos, stated: stated}
	}
	return builtDocument{infos: infos, err: err}
}

// withOwnMetadata copies the one part of an object that Helm changes.
func withOwnMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := &unstructured.Unstructured{Object: map[string]any{"metadata": object.Object["metadata"]}}
	copied = copied.DeepCopy()
	for key, value := range object.Object {
		if key != "metadata" {
			copied.Object[key] = value
		}
	}
	return copied
}

func contentOf(info *resource.Info) *unstructured.Unstructured {
	content, _ := info.Object.(*unstructured.Unstructured)
	return content
}

func (d *deployment) recordUnbuilt(object Object, raw string, err error) {
	d.emptied = true
	object.Stated = parseLeniently(raw)
	if object.Phase == PhaseManifest {
		d.unbuilt.Insert(identity{kind: object.Stated.GetKind(), name: object.Stated.GetName()})
	}
	// Helm builds a hook to delete it and again to create it, and a second attempt builds all anew.
	if !slices.ContainsFunc(d.run.Steps, func(step *Step) bool {
		return step.Verb == VerbBuild && (step.Phase == PhaseStored) == (object.Phase == PhaseStored) &&
			step.Template == object.Template && step.Text == object.Text
	}) {
		d.refuse(&Step{Object: &object, Verb: VerbBuild, Err: err})
	}
}
