package render

import (
	"bytes"
	"path"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	charts "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"
)

type helm4 struct{}

func (helm4) module() string { return "helm.sh/helm/v4" }

func (helm4) read(path string) (files []File, parsed parsedChart, err error) {
	loaded, err := loader.Load(path)
	if loaded != nil {
		for _, file := range loaded.Raw {
			files = append(files, File{file.Name, file.Data})
		}
	}
	return files, chart4{loaded}, err
}

func (helm4) parse(files []File) (parsedChart, error) {
	buffered := make([]*archive.BufferedFile, len(files))
	for i, file := range files {
		buffered[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	loaded, err := loader.LoadFiles(buffered)
	return chart4{loaded}, err
}

func (helm4) mergeValues(flags Values, files []File) (map[string]any, error) {
	read := getter.Provider{Schemes: []string{readScheme}, New: func(...getter.Option) (getter.Getter, error) {
		return getter4(files), nil
	}}
	merged, err := (&values.Options{
		ValueFiles: readFiles(files).urls(), Values: flags.Set, StringValues: flags.SetString,
		JSONValues: flags.SetJSON,
	}).MergeValues(getter.Providers{read})
	return merged, readFiles(files).named(err)
}

type getter4 readFiles

func (g getter4) Get(address string, _ ...getter.Option) (*bytes.Buffer, error) {
	return readFiles(g).get(address)
}

type chart4 struct{ *chart.Chart }

func (c chart4) name() string    { return c.Name() }
func (c chart4) version() string { return c.Metadata.Version }

func (c chart4) setVersion(version string) { c.Metadata.Version = version }

func (c chart4) checkDependencies() error {
	accessor, err := charts.NewAccessor(c.Chart)
	if err != nil {
		return err
	}
	return action.CheckDependencies(c.Chart, accessor.MetaDependencies())
}

func (c chart4) enableSubcharts(values map[string]any) error {
	return chartutil.ProcessDependencies(c.Chart, values)
}

func (c chart4) sources() (templates, crds []File) {
	c.rewritten(func(name string, source []byte) []byte {
		templates = append(templates, File{name, source})
		return nil
	})
	for _, crd := range c.CRDObjects() {
		crds = append(crds, File{filepath.ToSlash(crd.Filename), crd.File.Data})
	}
	return templates, crds
}

func (c chart4) contents() (size int64, defaults []map[string]any) {
	for _, file := range c.Raw {
		if !strings.HasPrefix(file.Name, "charts/") {
			size += int64(len(file.Data))
		}
	}
	for _, subchart := range c.Dependencies() {
		its, below := chart4{subchart}.contents()
		size, defaults = size+its, append(defaults, below...)
	}
	return size, append(defaults, c.Values)
}

func (c chart4) schemas() (all [][]byte) {
	for _, subchart := range c.Dependencies() {
		all = append(all, chart4{subchart}.schemas()...)
	}
	if len(c.Schema) > 0 {
		all = append(all, c.Schema)
	}
	return all
}

func (c chart4) part() *Part {
	part := &Part{Name: c.Name(), Defaults: c.Values, Schema: c.Schema}
	for _, file := range c.Templates {
		part.Templates = append(part.Templates, File{file.Name, file.Data})
	}
	for _, file := range c.Files {
		part.Files = append(part.Files, File{file.Name, file.Data})
	}
	for _, file := range c.Raw {
		if file.Name == "values.yaml" {
			part.Values = file.Data
		}
	}
	for _, d := range c.Metadata.Dependencies {
		part.Dependencies = append(part.Dependencies, Dependency{d.Name, d.Alias, d.Condition, d.ImportValues, d.Tags})
	}
	for _, subchart := range c.Dependencies() {
		part.Subcharts = append(part.Subcharts, chart4{subchart}.part())
	}
	return part
}

// rewritten returns a copy of the chart and its subcharts with other templates.
func (c chart4) rewritten(rewrite func(name string, source []byte) []byte) *chart.Chart {
	copied := *c.Chart
	copied.Templates = nil
	for _, template := range c.Templates {
		if source := rewrite(path.Join(c.ChartFullPath(), template.Name), template.Data); source != nil {
			copied.Templates = append(copied.Templates, &common.File{Name: template.Name, Data: source})
		}
	}
	copied.SetDependencies()
	for _, subchart := range c.Dependencies() {
		copied.AddDependency(chart4{subchart}.rewritten(rewrite))
	}
	return &copied
}
