package render

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// Template returns the objects that an install would be given, those of crds/ first and with its
// hooks. It reads the cluster's capabilities and serves lookup, but writes nothing and runs no
// post-renderer. The objects have no Resource, and no namespace that they do not state.
func Template(ctx context.Context, major Helm, cluster Cluster, chart *Chart, options Options) ([]*Object, error) {
	h, isOurs := major.(*helm)
	if !isOurs {
		return nil, errors.New("only a Helm of New renders templates alone")
	}
	options.Release = cmp.Or(options.Release, chart.Name)
	d, err := h.begin(ctx, cluster, options)
	if err != nil {
		return nil, err
	}
	parsed, values, err := h.fresh(chart)
	if err == nil {
		err = parsed.enableSubcharts(values)
	}
	if err != nil {
		return nil, &LoadError{chart, err}
	}
	files, err := parsed.template(d, values)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	if _, crds := parsed.sources(); !options.SkipCRDs {
		objects = h.cache.objects(crds)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if isPartial(name) || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		for _, doc := range split(name, files[name]) {
			if stated := parseLeniently(doc.raw); len(stated.Object) > 0 {
				objects = append(objects,
					&Object{Phase: PhaseManifest, Template: name, Text: doc.text(), Item: -1, Stated: stated})
			}
		}
	}
	return objects, nil
}
