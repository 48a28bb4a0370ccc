package render

import (
	"bytes"
	"cmp"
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
	if slices.ContainsFunc(documents, func(doc document) bool { return d.cache.crds.get(doc.raw) == nil }) {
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
	// stated is nil for a list.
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
		for index, info := range result.infos {
			object := whole
			object.Resource, object.Stated = info.Mapping.Resource, result.stated
			if object.Stated == nil {
				object.Item, object.Stated = index, contentOf(info).DeepCopy()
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
	key := builtKey{raw: doc.raw, namespace: d.options.Namespace, isValidated: validate}
	if d.last.Phase == PhaseManifest || d.last.Phase == PhaseStored {
		// In Helm's stream a comment comes first, so a leading brace does not make it JSON.
		key.raw = "---\n" + doc.raw
	}
	// The client's own validation goes by the cluster's schemas.
	mayReuse := !validate || d.cluster.ValidatesFields
	if known := cmp.Or(d.cache.crds.get(doc.raw), d.cache.built.get(key)); known != nil && mayReuse {
		if info := rebuild(known, real); info != nil {
			return builtDocument{infos: infoList{info}, stated: known}
		}
	}
	infos, err := real(strings.NewReader(key.raw), validate)
	if err != nil || len(infos) != 1 || isList(doc.raw, contentOf(infos[0])) {
		return builtDocument{infos: infos, err: err}
	}
	stated := copyForHelm(contentOf(infos[0]))
	if crd.Is(stated) {
		d.cache.putCRD(doc.raw, stated)
	} else if mayReuse {
		d.cache.built.put(key, stated)
	}
	return builtDocument{infos: infos, stated: stated}
}

// rebuild has the client map an object that it has built before. It returns nil if the kind is no longer
// served, or in another scope.
func rebuild(known *unstructured.Unstructured, real buildFunc) *resource.Info {
	stub := &unstructured.Unstructured{}
	stub.SetGroupVersionKind(known.GroupVersionKind())
	stub.SetNamespace(known.GetNamespace())
	text, _ := stub.MarshalJSON() // It has only texts.
	infos, err := real(bytes.NewReader(text), false)
	if err != nil || len(infos) != 1 || infos[0].Namespace != known.GetNamespace() {
		return nil
	}
	infos[0].Name, infos[0].ResourceVersion = known.GetName(), known.GetResourceVersion()
	infos[0].Object = copyForHelm(known)
	return infos[0]
}

// isList parses a document again only if it may be a list of this one item. Every CRD has "List" in it.
func isList(raw string, item *unstructured.Unstructured) bool {
	mayBe := strings.Contains(raw, "items") && (!crd.Is(item) || strings.Contains(raw, "kind: List"))
	return mayBe && parseLeniently(raw).IsList()
}

// copyForHelm shares the schemas of a CRD, which Helm leaves alone.
func copyForHelm(object *unstructured.Unstructured) *unstructured.Unstructured {
	if crd.Is(object) {
		return withOwnMetadata(object)
	}
	return object.DeepCopy()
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
