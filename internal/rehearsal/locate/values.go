package locate

import (
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

// setting is where a value is set. Without a file, that is a --set flag.
type setting struct {
	file  *textFile
	entry yamldoc.Entry
	// path is the value's name there.
	path fieldpath.Path
	data any
	// laterDocument is set past a file's first document, which is all that Helm 3 reads.
	laterDocument bool
}

func (s *setting) value() *finding.Value {
	if s == nil {
		return nil
	}
	value := &finding.Value{Path: s.path.String()}
	if s.file != nil {
		value.File, value.Line = s.file.shown, yamldoc.LineNumber(s.file.text, s.entry.Start)
	}
	return value
}

// valueSetting returns the strongest setting of one of the root chart's values. It is nil if the
// value in force is another, as it is when it comes from a stored release.
func (l *Locator) valueSetting(path fieldpath.Path) *setting {
	inForce, _ := path.Get(l.in.Values)
	for _, name := range l.namesOf(path) {
		for _, s := range l.settings(name) {
			if l.in.Values == nil || trace.Holds(inForce, s.data) {
				return &s
			}
			if !s.laterDocument {
				return nil
			}
		}
	}
	return nil
}

// chartsOn returns the root chart, and then each subchart whose values the path leads into.
func (l *Locator) chartsOn(path fieldpath.Path) []*chart {
	charts := []*chart{l.root}
	for _, step := range path {
		sub := charts[len(charts)-1].subchart(step.Key)
		if sub == nil || step.IsIndex {
			break
		}
		charts = append(charts, sub)
	}
	return charts
}

// namesOf returns the paths that can set a value, the strongest first: a subchart's globals are
// overridden by those of each chart above it.
func (l *Locator) namesOf(path fieldpath.Path) []fieldpath.Path {
	depth := len(l.chartsOn(path)) - 1
	var names []fieldpath.Path
	if depth < len(path) && path[depth].Key == "global" {
		for above := range depth {
			names = append(names, slices.Concat(path[:above], path[depth:]))
		}
	}
	return append(names, path)
}

// settings returns all that set a path, the strongest first.
func (l *Locator) settings(path fieldpath.Path) []setting {
	var all []setting
	// --set a[1]=x leaves a null at a[0], which sets nothing.
	if data, found := path.Get(l.in.Set); found && (data != nil || !path[len(path)-1].IsIndex) {
		all = append(all, setting{path: path, data: data})
	}
	for _, file := range slices.Backward(l.in.ValueFiles) {
		all = append(all, l.settingsIn(openValuesFile(file), path)...)
	}
	for depth, c := range l.chartsOn(path) {
		all = append(all, l.settingsIn(l.openChartFile(chartFile{c, "values.yaml"}), path[depth:])...)
	}
	return all
}

func (l *Locator) settingsIn(file textFile, path fieldpath.Path) []setting {
	var all []setting
	for _, span := range yamldoc.Split(file.text) {
		doc := l.parse(span.Of(file.text))
		if doc == nil || len(path) == 0 {
			continue
		}
		data, found := path.Get(doc.Data())
		if entry, depth := doc.Find(path); found && depth == len(path) {
			later := span.Start > 0 && l.holdsData(file.text[:span.Start])
			all = append(all, setting{file: &file, entry: entry.Shift(span.Start), path: path, data: data, laterDocument: later})
		}
	}
	slices.Reverse(all)
	return all
}

func (l *Locator) holdsData(text string) bool {
	doc := l.parse(text)
	return doc != nil && doc.Data() != nil
}
