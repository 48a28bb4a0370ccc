package render

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chartcheck/chartcheck/internal/kube/fields"
	"github.com/chartcheck/chartcheck/internal/support/abandon"
)

// File is a file's name and content.
type File struct {
	Name string
	Data []byte
}

// Chart is a loaded chart with its values. It can be deployed any number of times.
type Chart struct {
	Name    string
	Version string
	// Path is the chart's folder or archive on this machine.
	Path  string
	IsDir bool
	// Files are named relative to the chart's root.
	Files []File
	// Sources are the templates and crds/ files of the chart and all its subcharts, enabled or not.
	Sources []File
	// Schemas are their values.schema.json files.
	Schemas [][]byte
	// Root is the chart with its subcharts.
	Root *Part
	// ValueFiles are the -f files, in UTF-8 once they have loaded, and Set is what the --set flags gave.
	ValueFiles []File
	Set        map[string]any
	// Size is the bytes of all files, with subcharts unpacked, and Depth the nesting of the deepest values.
	Size  int64
	Depth int

	values map[string]any
	build  string
	// unused saves the first deploy from parsing the chart again.
	unused parsedChart
}

// Given is what the files and the flags gave, merged. It must not be changed.
func (c *Chart) Given() map[string]any {
	return c.values
}

// With returns the chart with more values, as if a last --set had given them.
func (c *Chart) With(values map[string]any) *Chart {
	more := *c
	more.values, more.Set, more.unused = overlay(c.values, values), overlay(c.Set, values), nil
	return &more
}

// LoadError says that Helm would refuse the chart or its values. Chart holds what could be read.
type LoadError struct {
	Chart *Chart
	Err   error
}

func (e *LoadError) Error() string { return e.Err.Error() }
func (e *LoadError) Unwrap() error { return e.Err }

func (h *helm) Load(ctx context.Context, source Source, values Values, log io.Writer) (*Chart, error) {
	log = cmp.Or(log, io.Discard)
	path, err := abandon.OnEnd(ctx, func() (string, error) { return h.fetch(source, log) })
	if err != nil {
		return nil, err
	}
	chart := &Chart{Name: filepath.Base(path), Path: path, build: source.Build}
	if chart.IsDir, err = checkIsChart(path); err != nil {
		return nil, fmt.Errorf("%s is not a chart: %w", source.Ref, err)
	}
	reader := newValueReader(h.sdk, source, values)
	if chart.ValueFiles, err = abandon.OnEnd(ctx, reader.valueFiles); err != nil {
		return nil, err
	}
	if chart.Set, err = abandon.OnEnd(ctx, func() (map[string]any, error) { return reader.merge(nil) }); err != nil {
		return nil, err
	}
	if err := h.readChart(chart); err != nil {
		return nil, err
	}
	if err := chart.unused.checkDependencies(); err != nil {
		if !source.DependencyUpdate {
			return nil, &LoadError{chart,
				fmt.Errorf("%w; \"helm dependency build\" or --dependency-update fetches them", err)}
		}
		if err := updateDependencies(ctx, path, source, log); err != nil {
			return nil, err
		}
		if err := h.readChart(chart); err != nil {
			return nil, err
		}
	}
	if chart.Root = chart.unused.part(); source.NoDefaults {
		chart.Files = slices.DeleteFunc(chart.Files, func(file File) bool { return file.Name == "values.yaml" })
		if chart.unused, err = h.sdk.parse(chart.Files); err != nil {
			return nil, &LoadError{chart, err}
		}
	}
	if chart.values, err = reader.merge(chart.ValueFiles); err != nil {
		return nil, &LoadError{chart, err}
	}
	for i, file := range chart.ValueFiles {
		// Helm has read the file, so it decodes.
		chart.ValueFiles[i].Data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), file.Data)
	}
	size, defaults := chart.unused.contents()
	for _, each := range append(defaults, chart.values) {
		chart.Size, chart.Depth = size, max(chart.Depth, fields.Depth(each))
	}
	templates, crds := chart.unused.sources()
	chart.Sources, chart.Schemas = slices.Concat(templates, crds), chart.unused.schemas()
	h.cache.warm(crds)
	return chart, nil
}

// checkIsChart tells what was never meant as a chart from a chart that has a fault.
func checkIsChart(path string) (isDir bool, _ error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); errors.Is(err, fs.ErrNotExist) {
			return true, errors.New("it has no Chart.yaml")
		}
		return true, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, nil // Helm says why.
	}
	defer file.Close()
	if _, err := gzip.NewReader(file); err != nil && filepath.Ext(path) != ".tgz" {
		return false, errors.New("it is neither a folder nor an archive")
	}
	return false, nil
}

func (h *helm) readChart(chart *Chart) (err error) {
	if chart.Files, chart.unused, err = h.sdk.read(chart.Path); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("reading the chart: %w", err)
	} else if err != nil {
		return &LoadError{chart, err}
	}
	chart.Name, chart.Version = chart.unused.name(), chart.unused.version()
	return nil
}

// fresh returns a chart and values that Helm is free to change.
func (h *helm) fresh(chart *Chart) (parsed parsedChart, values map[string]any, err error) {
	if parsed, chart.unused = chart.unused, nil; parsed == nil {
		parsed, err = h.sdk.parse(chart.Files)
	}
	if version, _, _ := strings.Cut(chart.Version, "+"); err == nil && chart.build != "" {
		parsed.setVersion(version + "+" + chart.build)
	}
	return parsed, runtime.DeepCopyJSON(chart.values), err
}

func (h *helm) CRDs(chart *Chart) ([]*Object, error) {
	parsed, values, err := h.fresh(chart)
	if err == nil {
		err = parsed.enableSubcharts(values)
	}
	if err != nil {
		return nil, &LoadError{chart, err}
	}
	_, crds := parsed.sources()
	return h.cache.objects(crds), nil
}
