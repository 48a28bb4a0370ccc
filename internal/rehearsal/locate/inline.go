package locate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

// tplError has the text that tpl was given, and the line in it.
var tplError = regexp.MustCompile(`(?:execution for|cannot parse template) ("(?:[^"\\]|\\.)*"): template: gotpl:(\d+)`)

var fileGet = regexp.MustCompile("\\.Files\\.Get\\s+[\"`]([^\"`]+)")

// lineInFile leads from an action that prints a file of its chart to the line in that file. It has no excerpt,
// as the file may be the content of a Secret.
func (s *sources) lineInFile(doc traced, action trace.Part, offset int) *finding.Source {
	template, found := s.templateFile(action.Template)
	name := fileGet.FindStringSubmatch(action.Of(action.Source))
	if !found || !action.Computed || name == nil {
		return nil
	}
	file := chartFile{template.chart, name[1]}
	if line := doc.output.LineIn(file.text(), doc.Start+offset); line > 0 {
		return &finding.Source{File: s.shown(file), Line: line}
	}
	return nil
}

// valueAt is the place of a value, or with a line from 1 that of this line of its text.
func (v valueFinder) valueAt(path fieldpath.Path, line int) *finding.Value {
	s := v.valueSetting(path)
	value := s.value()
	if s == nil || s.file == nil || line == 0 {
		return value
	}
	text, _ := s.data.(string)
	own, written := strings.Split(text, "\n"), strings.Split(s.entry.Value().Of(s.file.text), "\n")
	// A literal block has its header, and then the text line by line.
	if line < len(written) && line <= len(own) && strings.TrimSpace(written[line]) == strings.TrimSpace(own[line-1]) {
		value.Line = yamldoc.LineNumber(s.file.text, s.entry.ValueStart) + line
	}
	return value
}

// tplErrorPlace finds the action that failed in a text which tpl ran: in a value, or in a file of the chart.
func (v valueFinder) tplErrorPlace(message string) (place finding.Place) {
	matches := tplError.FindAllStringSubmatch(message, -1)
	if matches == nil {
		return place
	}
	text, _ := strconv.Unquote(matches[len(matches)-1][1])
	number, _ := strconv.Atoi(matches[len(matches)-1][2])
	lines := yamldoc.Lines(text)
	if number < 1 || number > len(lines) {
		return place
	}
	for _, c := range v.root.withSubcharts() {
		for name, data := range c.files {
			if string(data) == text {
				place.Source = &finding.Source{File: v.shown(chartFile{c, name}), Line: number}
			}
		}
	}
	place.Value = v.onlyLine(func(value string, line int, _ string) bool { return value == text && line == number })
	// After toYaml the text is no value's own.
	if failed := lines[number-1].Of(text); place.Value == nil && place.Source == nil && len(trace.Actions(failed)) > 0 {
		action := trace.Actions(failed)[0].Of(failed)
		place.Value = v.onlyLine(func(_ string, _ int, line string) bool { return strings.Contains(line, action) })
	}
	return place
}

// failingValue finds the call of fail or required in a value, by the words that it gave.
func (v valueFinder) failingValue(words string) *finding.Value {
	return v.onlyLine(func(_ string, _ int, line string) bool {
		return slices.ContainsFunc(trace.Actions(line), func(action trace.Action) bool {
			return strings.Contains(action.Of(line), strconv.Quote(words))
		})
	})
}

// onlyLine returns the one line of a template among the values that fits, or nil.
func (v valueFinder) onlyLine(fits func(value string, number int, line string) bool) *finding.Value {
	var found []finding.Value
	fieldpath.Walk(v.in.Values, func(at fieldpath.Path, value any) bool {
		text, _ := value.(string)
		for i, line := range strings.Split(text, "\n") {
			if !strings.Contains(text, "{{") || !fits(text, i+1, line) {
				continue
			} else if place := v.valueAt(at, i+1); place != nil && !slices.Contains(found, *place) {
				found = append(found, *place)
			}
		}
		return true
	})
	if len(found) != 1 {
		return nil
	}
	return &found[0]
}
