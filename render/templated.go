package render

import (
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/crd"
)

// TemplatedCRDs returns the CRDs that a chart's templates give with no cluster, as in "helm
// template". Templates that have no CRD in them are not run, so they may need values that are not set.
func TemplatedCRDs(chart *Chart) ([]*Object, error) {
	parsed, err := helm3{}.parse(chart.Files)
	if err != nil {
		return nil, err
	}
	loaded, values := parsed.(chart3), runtime.DeepCopyJSON(chart.values)
	if err := loaded.enableSubcharts(values); err != nil {
		return nil, err
	}
	context, err := chartutil.ToRenderValuesWithSchemaValidation(loaded.Chart, values,
		chartutil.ReleaseOptions{Name: chart.Name, Namespace: "default", Revision: 1, IsInstall: true}, nil, true)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Render(loaded.rewritten(func(name string, source []byte) []byte {
		text := strings.ToLower(name + string(source))
		mayGiveCRD := strings.Contains(text, "kind: customresourcedefinition") ||
			strings.Contains(text, ".files") && strings.Contains(text, "crd")
		if strings.Contains(name, "/_") || !strings.HasSuffix(name, ".txt") && mayGiveCRD {
			return source
		}
		return nil
	}), context)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		files = append(files, File{name, []byte(rendered[name])})
	}
	isOther := func(object *Object) bool { return !crd.Is(object.Stated) }
	return slices.DeleteFunc((&parseCache{}).objects(files), isOther), nil
}
