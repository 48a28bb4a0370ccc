package locate

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// chart is the files of the root chart or of a subchart, laid out as the author sees them.
type chart struct {
	// folder leads from the root chart to this one, through archives as if they were folders.
	folder string
	// archive is the root chart's file that this chart is packed in, if any.
	archive string
	files   map[string][]byte
	// parent is nil for the root chart.
	parent *chart

	metadata  *metadata
	subcharts map[string]*chart
}

type metadata struct {
	Name, Version string
	Dependencies  []dependency
}

type dependency struct{ Name, Version, Alias, Repository string }

// chartFile is a file of a chart.
type chartFile struct {
	*chart
	name string
}

func (f chartFile) path() string { return path.Join(f.folder, f.name) }
func (f chartFile) text() string { return string(f.files[f.name]) }

func (f chartFile) exists() bool {
	_, exists := f.files[f.name]
	return exists
}

func newChart(files []File) *chart {
	c := &chart{files: make(map[string][]byte, len(files))}
	for _, file := range files {
		c.files[file.Name] = file.Data
	}
	return c
}

func (c *chart) meta() *metadata {
	if c.metadata == nil {
		c.metadata = &metadata{}
		// A file that does not parse is Helm's to report; here the chart just has no name.
		_ = yaml.Unmarshal(c.files["Chart.yaml"], c.metadata)
		_ = yaml.Unmarshal(c.files["requirements.yaml"], c.metadata)
	}
	return c.metadata
}

// folders returns the subcharts by the name of their folder or archive.
func (c *chart) folders() map[string]*chart {
	if c.subcharts != nil {
		return c.subcharts
	}
	c.subcharts = map[string]*chart{}
	for name, data := range c.files {
		inside, isSubchart := strings.CutPrefix(name, "charts/")
		entry, file, inFolder := strings.Cut(inside, "/")
		if !isSubchart || strings.IndexAny(entry, "_.") == 0 || !inFolder && path.Ext(entry) != ".tgz" {
			continue
		}
		sub := c.subcharts[entry]
		if sub == nil {
			sub = &chart{folder: path.Join(c.folder, "charts", entry), archive: c.archive, files: map[string][]byte{}}
			c.subcharts[entry], sub.parent = sub, c
		}
		if inFolder {
			sub.files[file] = data
		} else {
			sub.unpack(data)
		}
	}
	return c.subcharts
}

func (c *chart) unpack(archive []byte) {
	c.archive = cmp.Or(c.archive, c.folder)
	// A broken archive is Helm's to report; here it just has no files.
	files, _ := loader.LoadArchiveFiles(bytes.NewReader(archive))
	for _, file := range files {
		c.files[file.Name] = file.Data
	}
}

// subchart finds a subchart by the name that its templates and values go under.
func (c *chart) subchart(name string) *chart {
	wanted := dependency{Name: name}
	for _, d := range c.meta().Dependencies {
		if d.Alias == name || d.Alias == "" && d.Name == name {
			wanted = d
		}
	}
	var named []*chart
	for _, sub := range c.folders() {
		if sub.meta().Name == wanted.Name {
			named = append(named, sub)
		}
	}
	if len(named) > 1 {
		named = slices.DeleteFunc(named, func(sub *chart) bool {
			return !chartutil.IsCompatibleRange(wanted.Version, sub.meta().Version)
		})
	}
	if len(named) != 1 {
		return nil
	}
	return named[0]
}

// withSubcharts returns the chart and all charts below it.
func (c *chart) withSubcharts() []*chart {
	all := []*chart{c}
	for _, entry := range slices.Sorted(maps.Keys(c.folders())) {
		all = append(all, c.subcharts[entry].withSubcharts()...)
	}
	return all
}

// splitTemplateName turns "demo/charts/sub/templates/x.yaml" into [sub] and "templates/x.yaml".
func splitTemplateName(template string) (subcharts fieldpath.Path, file string) {
	_, file, _ = strings.Cut(template, "/")
	for strings.HasPrefix(file, "charts/") {
		var name string
		name, file, _ = strings.Cut(strings.TrimPrefix(file, "charts/"), "/")
		subcharts = subcharts.Child(name)
	}
	return subcharts, file
}

// sources finds places in the chart's files, and knows how much of each a report may show.
type sources struct {
	in     Input
	root   *chart
	parsed parseCache
	// secrets holds what Input.Secrets has found, by the text.
	secrets map[string][]yamldoc.Span
	// outside holds the chart's files that are links out of its folder.
	outside map[string]bool
}

// templateFile finds a file by Helm's name for it.
func (s *sources) templateFile(template string) (chartFile, bool) {
	subcharts, name := splitTemplateName(template)
	file := chartFile{s.root, name}
	for _, step := range subcharts {
		if file.chart = file.subchart(step.Key); file.chart == nil {
			return chartFile{}, false
		}
	}
	return file, file.exists()
}

// shown is a file's name in a report.
func (s *sources) shown(file chartFile) string {
	if strings.Contains(s.in.Root, "://") {
		return strings.TrimSuffix(s.in.Root, "/") + "/" + file.path()
	}
	return cmp.Or(s.original(file), filepath.Join(s.in.Root, file.path()))
}

// original returns the file that a packed one was made from by a file:// dependency, if that is still the same.
func (s *sources) original(file chartFile) string {
	if file.archive == "" || file.name == "" {
		return ""
	}
	path := filepath.Join(s.folderOf(file.chart), file.name)
	if info, err := os.Stat(path); err != nil || info.Size() != int64(len(file.text())) {
		return ""
	} else if data, err := os.ReadFile(path); err != nil || string(data) != file.text() {
		return ""
	}
	return path
}

// folderOf is where a chart's files would be edited.
func (s *sources) folderOf(c *chart) string {
	if c.parent == nil {
		return s.in.Root
	}
	for _, d := range c.parent.meta().Dependencies {
		if path, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal && d.Name == c.meta().Name {
			return filepath.Join(s.folderOf(c.parent), path)
		}
	}
	return filepath.Join(s.folderOf(c.parent), "charts", filepath.Base(c.folder))
}

// isOutside reports whether a file's content lies outside the chart, where reports must not look.
func (s *sources) isOutside(file chartFile) bool {
	return s.outsideFiles()[cmp.Or(file.archive, file.path())]
}

func (s *sources) outsideFiles() map[string]bool {
	if s.outside != nil || s.in.Dir == "" {
		return s.outside
	}
	s.outside = map[string]bool{}
	for name := range s.root.files {
		if !liesWithin(s.in.Dir, name) {
			s.outside[name] = true
		}
	}
	return s.outside
}

func liesWithin(dir, name string) bool {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return false
	}
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if err != nil {
		// A file that is not on disk, such as a dependency fetched elsewhere, is no link.
		return os.IsNotExist(err)
	}
	relative, err := filepath.Rel(dir, target)
	return err == nil && filepath.IsLocal(relative)
}
