package render

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/yaml"
)

// Capabilities are what "helm template" is told of a cluster, by --kube-version and --api-versions.
type Capabilities struct {
	KubeVersion string
	APIVersions []string
}

// Offline does what "helm template --include-crds" does: it asks no cluster, so lookup finds nothing.
// Helm's own failure is in the Run, which has no steps. The objects are those of crds/, of the manifest
// and of the hooks. They have no Resource, and no namespace that they do not state.
func Offline(ctx context.Context, major Helm, chart *Chart, options Options, on Capabilities) (*Run, []*Object, error) {
	h, isOurs := major.(*helm)
	if !isOurs {
		return nil, nil, errors.New("only a Helm of New renders templates alone")
	}
	parsed, values, err := h.fresh(chart)
	if err != nil {
		return nil, nil, &LoadError{chart, err}
	}
	options.Release, options.Namespace = cmp.Or(options.Release, chart.Name), cmp.Or(options.Namespace, "default")
	run := &Run{Revision: 1}
	run.Err = parsed.offline(&deployment{queue: &queue{ctx: ctx, run: run}, options: options}, values, on)
	templates, crds := parsed.sources()
	if run.Sources = slices.Concat(templates, crds); run.Err != nil {
		return run, nil, nil
	}
	var objects []*Object
	add := func(phase Phase, documents []document) {
		for _, doc := range documents {
			stated := h.cache.crds.get(doc.raw)
			if stated == nil {
				stated = parseLeniently(doc.raw)
			}
			if len(stated.Object) > 0 || !isBlank(doc.raw) {
				objects = append(objects,
					&Object{Phase: phase, Template: doc.template, Text: doc.text(), Item: -1, Stated: stated})
			}
		}
	}
	for i := 0; i < len(crds) && !options.SkipCRDs; i++ {
		add(PhaseCRDs, h.cache.split(crds[i].Name, string(crds[i].Data)))
	}
	add(PhaseManifest, split("", run.Manifest))
	for _, hook := range run.Hooks {
		add(PhaseManifest, split(hook.Template, hook.Text+"\n"))
	}
	run.Dropped, err = run.droppedHooks(ctx, templates)
	return run, objects, err
}

// isBlank is true of a document with nothing in it but comments.
func isBlank(raw string) bool {
	data, err := yaml.YAMLToJSON([]byte(raw))
	return err == nil && (string(data) == "null" || string(data) == "{}")
}
