// Package locate maps a field of a rendered object, or an error of Helm's, back to the line that the
// chart's author must edit. Where it cannot be sure of the line, it names none.
package locate

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/support/suggest"
)

// File is a chart file or a values file.
type File struct {
	Name string
	Data []byte
}

// Input is one chart with one set of values. For a chart that did not load, give what there is.
type Input struct {
	// Root is the chart as shown to the user: a folder, an archive or a remote reference.
	Root string
	// Dir is the chart's folder on disk, and empty for archives and remote charts.
	Dir string
	// Files are all that Helm loaded, named from the chart's root.
	Files []File
	// ValueFiles are the -f files in order, named as shown to the user.
	ValueFiles []File
	// Set is what the --set flags gave, merged.
	Set map[string]any
	// Values are the root chart's coalesced values.
	Values map[string]any
	// Secrets finds the secret values in a whole text, before an excerpt cuts through one. It may be nil.
	Secrets func(text string) []yamldoc.Span
	// Render runs Helm's engine again with the same values, capabilities and lookups, and returns its
	// output by template name. rewrite gives each template's source, or nil to leave the template out.
	Render func(ctx context.Context, rewrite func(name string, source []byte) []byte) (map[string]string, error)
}

// Document is one YAML document that Helm sent on.
type Document struct {
	// Template is Helm's name for the file, such as "demo/charts/sub/crds/y.yaml". It may be empty
	// or unknown after a post-renderer.
	Template string
	// Text has no "# Source:" line.
	Text string
	// Occurrence counts the earlier documents of Template with the same kind, namespace and name.
	Occurrence int
}

// Locator answers questions about one Input. It is safe for concurrent use.
type Locator struct {
	mutex   sync.Mutex
	sources *sources
	tracer  tracer
	values  valueFinder
	// searches counts those for a slip, which are slow.
	searches int
}

// New does no work: most runs have nothing to locate.
func New(in Input) *Locator {
	files := &sources{in: in, root: newChart(in.Files), parsed: parseCache{}, secrets: map[string][]yamldoc.Span{}}
	return &Locator{
		sources: files,
		values:  valueFinder{files},
		tracer: tracer{
			sources:  files,
			programs: map[bool]*trace.Program{false: {}, true: {OpaqueIncludes: true}},
			renders:  map[attempt]*rendering{},
		},
	}
}

// Field finds the place of a field, and marks its value. If the path goes on past what exists, the
// place is that of its deepest parent. An empty path stands for the object's kind line.
func (l *Locator) Field(ctx context.Context, doc Document, path fieldpath.Path) finding.Place {
	return l.field(ctx, doc, path, false)
}

// Key is Field for a fault in the field's name: it marks the key.
func (l *Locator) Key(ctx context.Context, doc Document, path fieldpath.Path) finding.Place {
	return l.field(ctx, doc, path, true)
}

// Setting finds where a value is set: in the defaults, in the values file of that name, or with neither in
// the strongest. If the key is marked, the rest of its line is hidden, as it may be a password.
func (l *Locator) Setting(file string, inDefaults bool, path fieldpath.Path, markKey bool) finding.Place {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if inDefaults {
		file = l.sources.shown(chartFile{l.sources.root, "values.yaml"})
	}
	for _, s := range l.values.settings(path) {
		if file == "" || s.file != nil && s.file.shown == file {
			return s.place(markKey)
		}
	}
	return finding.Place{}
}

// File names the file of a template, without rendering.
func (l *Locator) File(template string) finding.Place {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return finding.Place{Source: l.sources.templateSource(template)}
}

// Packing returns the line that chooses the version of the archive in charts/ that a file is in, or nil.
func (l *Locator) Packing(file string) *finding.Source {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	root := l.sources.root
	for _, sub := range root.folders() {
		archive := l.sources.shown(chartFile{root, sub.archive})
		if sub.archive != "" && strings.HasPrefix(filepath.ToSlash(file), filepath.ToSlash(archive)+"/") {
			return l.sources.dependencySource(root, sub.meta().Name, "version")
		}
	}
	return nil
}

func (l *Locator) field(ctx context.Context, doc Document, path fieldpath.Path, markKey bool) finding.Place {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	file, sent := l.sources.templateSource(doc.Template), l.sources.parsed.get(doc.Text)
	if sent == nil {
		return finding.Place{Source: file}
	}
	q := newQuestion(doc, sent, path, markKey)
	if a, found := l.tracer.explain(ctx, q); found {
		if place := l.placeOfAnswer(q, a); place.Source != nil {
			return place
		}
	}
	return finding.Place{Source: file, Rendered: l.sources.renderedLines(doc.Text, q.entry.Start, q.secrets)}
}

func (q question) isOnKey() bool {
	return q.markKey && len(q.missing) == 0
}

// question is a field of a document that Helm sent.
type question struct {
	Document
	sent *yamldoc.Document
	// path exists in sent; missing is the rest of what was asked for.
	path, missing fieldpath.Path
	entry         yamldoc.Entry
	markKey       bool
	secrets       []yamldoc.Span
}

func newQuestion(doc Document, sent *yamldoc.Document, path fieldpath.Path, markKey bool) question {
	entry, depth := sent.Find(path)
	if misspelt, found := misspelling(sent, path, depth); found {
		path, markKey = misspelt, true
		entry, depth = sent.Find(path)
	}
	q := question{Document: doc, sent: sent, path: path[:depth], missing: path[depth:], entry: entry}
	q.markKey, q.secrets = markKey || len(q.missing) > 0, secretSpans(sent)
	if depth == 0 || depth == 2 && path[0].Key == "items" && path[1].IsIndex {
		kind := q.path.Child("kind")
		if entry, found := sent.Find(kind); found == len(kind) {
			q.path, q.missing, q.entry, q.markKey = kind, nil, entry, false
		}
	}
	return q
}

// misspelling finds the key that seems to stand for the first one on the path which is missing.
func misspelling(sent *yamldoc.Document, path fieldpath.Path, depth int) (fieldpath.Path, bool) {
	if depth == len(path) {
		return nil, false
	}
	parent, _ := path[:depth].Get(sent.Data())
	siblings, _ := parent.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(siblings)) {
		if len(path[depth].Key) > 3 && suggest.IsSlip(key, path[depth].Key) {
			return path[:depth].Child(key), true
		}
	}
	return nil, false
}

func (l *Locator) explainedPlace(q question, explanation trace.Explanation) finding.Place {
	marked, rendered := explanation.Key, q.entry.Key()
	switch {
	case q.markKey:
	case explanation.Value != nil:
		marked, rendered = *explanation.Value, q.entry.Value()
	case explanation.Whole:
		rendered.End = q.entry.ValueEnd
	}
	isItem := len(q.path) > 0 && q.path[len(q.path)-1].IsIndex
	if isItem && marked == explanation.Key && !marked.Computed {
		// A dash alone is too little to see.
		marked.End = len(marked.Source)
	}
	source := l.sources.sourceAt(marked.Location, func(line yamldoc.Span) []yamldoc.Span {
		if !isSameLine(marked, explanation.Key) {
			return q.hiddenSource(marked, line)
		}
		return q.hiddenSource(explanation.Key, line)
	})
	if source != nil && marked.Computed {
		source.RenderedAs = l.sources.renderedAs(q.Text, rendered, q.secrets)
	}
	return finding.Place{Source: source, Value: l.values.valueBehind(q, explanation)}
}

// parseCache holds the documents that have been parsed, by their text.
type parseCache map[string]*yamldoc.Document

// get returns nil for text that is no YAML.
func (c parseCache) get(text string) *yamldoc.Document {
	doc, known := c[text]
	if !known {
		doc, _ = yamldoc.Parse(text)
		c[text] = doc
	}
	return doc
}
