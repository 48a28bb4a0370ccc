package locate

import (
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

// valueFinder finds the file or flag that sets a value.
type valueFinder struct{ *sources }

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

func (s *setting) place(markKey bool) finding.Place {
	place := finding.Place{Value: s.value()}
	if s.file == nil {
		return place
	} else if !markKey && s.entry.Scalar {
		place.Source = s.file.source(s.entry.Value(), nil)
		return place
	}
	text, key := s.file.text, s.entry.Key()
	line := yamldoc.LineAt(text, key.Start)
	var hidden []yamldoc.Span
	for _, side := range []yamldoc.Span{{Start: line.Start, End: key.Start},
		{Start: min(key.End+1, line.End), End: line.End}} {
		if side = side.Trim(text); strings.Trim(side.Of(text), "- ") != "" {
			hidden = append(hidden, side)
		}
	}
	place.Source = s.file.source(key, hidden)
	return place
}

func (v valueFinder) valueBehind(q question, explanation trace.Explanation) *finding.Value {
	if len(explanation.ValuesPath) == 0 {
		return nil
	}
	if !q.entry.Scalar && !explanation.Whole {
		// The action may have printed only the beginning of the map or list.
		field, _ := q.path.Get(q.sent.Data())
		if value, _ := explanation.ValuesPath.Get(v.in.Values); !trace.Holds(value, field) {
			return nil
		}
	}
	return v.valueAt(explanation.ValuesPath, explanation.ValuesLine)
}

// valueSetting returns the strongest setting of one of the root chart's values. It is nil if the
// value in force is another, as it is when it comes from a stored release.
func (v valueFinder) valueSetting(path fieldpath.Path) *setting {
	inForce, _ := path.Get(v.in.Values)
	for _, name := range v.namesOf(path) {
		for _, s := range v.settings(name) {
			if v.in.Values == nil || trace.Holds(inForce, s.data) {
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
func (v valueFinder) chartsOn(path fieldpath.Path) []*chart {
	charts := []*chart{v.root}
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
func (v valueFinder) namesOf(path fieldpath.Path) []fieldpath.Path {
	depth := len(v.chartsOn(path)) - 1
	var names []fieldpath.Path
	if depth < len(path) && path[depth].Key == "global" {
		for above := range depth {
			names = append(names, slices.Concat(path[:above], path[depth:]))
		}
	}
	return append(names, path)
}

// settings returns all that set a path, the strongest first.
func (v valueFinder) settings(path fieldpath.Path) []setting {
	var all []setting
	// --set a[1]=x leaves a null at a[0], which sets nothing.
	if data, found := path.Get(v.in.Set); found && (data != nil || !path[len(path)-1].IsIndex) {
		all = append(all, setting{path: path, data: data})
	}
	for _, file := range slices.Backward(v.in.ValueFiles) {
		all = append(all, v.settingsIn(v.openValuesFile(file), path)...)
	}
	for depth, c := range v.chartsOn(path) {
		all = append(all, v.settingsIn(v.openChartFile(chartFile{c, "values.yaml"}), path[depth:])...)
	}
	return all
}

func (v valueFinder) settingsIn(file textFile, path fieldpath.Path) []setting {
	var all []setting
	for _, span := range yamldoc.Split(file.text) {
		doc := v.parsed.get(span.Of(file.text))
		if doc == nil || len(path) == 0 {
			continue
		}
		data, found := path.Get(doc.Data())
		if entry, depth := doc.Find(path); found && depth == len(path) {
			later := span.Start > 0 && v.holdsData(file.text[:span.Start])
			all = append(all, setting{
				file: &file, entry: entry.Shift(span.Start), path: path, data: data, laterDocument: later,
			})
		}
	}
	slices.Reverse(all)
	return all
}

func (v valueFinder) holdsData(text string) bool {
	doc := v.parsed.get(text)
	return doc != nil && doc.Data() != nil
}
