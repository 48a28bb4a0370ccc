package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Preview prepares many renders of an install that has no cluster, so that lookup finds nothing. The Run has only its
// Sources, its CRDs and its ways to render. The chart's own values choose the subcharts, once.
func Preview(ctx context.Context, major Helm, chart *Chart, options Options, on Capabilities) (*Run, error) {
	h, isOurs := major.(*helm)
	if !isOurs {
		return nil, errors.New("only a Helm of New renders templates alone")
	}
	parsed, values, err := h.fresh(chart)
	if err == nil {
		err = parsed.enableSubcharts(values)
	}
	if err != nil {
		return nil, &LoadError{chart, err}
	}
	run := &Run{Revision: 1}
	templates, crds := parsed.sources()
	if run.Sources = slices.Concat(templates, crds); !options.SkipCRDs {
		run.CRDs = h.cache.objects(crds)
	}
	return run, parsed.preview(&deployment{queue: &queue{ctx: ctx, run: run}, options: options}, values, on)
}

// Objects cuts what a template has rendered into its documents. One that is no YAML map has an empty Stated.
func Objects(template, rendered string) (objects []*Object) {
	for _, doc := range split(template, rendered) {
		if stated := parseLeniently(doc.raw); len(stated.Object) > 0 || !isBlank(doc.raw) {
			objects = append(objects,
				&Object{Phase: PhaseManifest, Template: template, Text: doc.text(), Item: -1, Stated: stated})
		}
	}
	return objects
}

// Excerpt returns a chart of the same name that gives just these objects, whatever its values.
func (c *Chart) Excerpt(objects []*Object) *Chart {
	metadata := func(name string) []byte { return fmt.Appendf(nil, "{apiVersion: v2, name: %q, version: 0.0.0}", name) }
	// A subchart's files stay out of the release record, which is slow to write.
	files := []File{{"Chart.yaml", metadata(c.Name)}, {"charts/part/Chart.yaml", metadata("part")}}
	for i, object := range objects {
		name, text := fmt.Sprintf("templates/%05d.yaml", i), strings.ReplaceAll(object.Text, "{{", `{{"{{"}}`)
		if object.Phase == PhaseCRDs {
			name, text = "crds/"+object.Stated.GetName()+".yaml", object.Text
		}
		files = append(files, File{"charts/part/" + name, []byte(text + "\n")})
	}
	return &Chart{Name: c.Name, Files: files, Root: &Part{Name: c.Name}, values: map[string]any{}}
}
