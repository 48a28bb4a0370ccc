package locate

import (
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

const schemaErrorHeading = "values don't meet the specifications of the schema(s) in the following chart(s):"

var (
	schemaChart     = regexp.MustCompile(`^(\S+):$`)
	schemaViolation = regexp.MustCompile(`^\s*- at '(.*?)': (.*)`)
	extraProperty   = regexp.MustCompile(`^additional properties '(.*?)'`)
	// violationGroup heads the violations that are listed below it.
	violationGroup = regexp.MustCompile(`^(?:validation|'?allOf'?) failed$`)
)

// schemaErrorPlace points at the setting that the first violation is about.
func (v valueFinder) schemaErrorPlace(message string) finding.Place {
	_, list, found := strings.Cut(message, schemaErrorHeading)
	if !found {
		return finding.Place{}
	}
	byName := map[string][]fieldpath.Path{}
	v.root.valuePaths(v.root.meta().Name, nil, byName)
	var charts []fieldpath.Path
	for line := range strings.SplitSeq(list, "\n") {
		if match := schemaChart.FindStringSubmatch(line); match != nil {
			charts = byName[match[1]]
		}
		match := schemaViolation.FindStringSubmatch(line)
		if match == nil || violationGroup.MatchString(match[2]) {
			continue
		}
		if len(charts) != 1 {
			break
		}
		return v.violationPlace(charts[0], match[1], match[2])
	}
	return finding.Place{}
}

func (v valueFinder) violationPlace(subchart fieldpath.Path, pointer, problem string) finding.Place {
	path := v.followPointer(subchart, pointer)
	extra := extraProperty.FindStringSubmatch(problem)
	if extra != nil {
		path = path.Child(extra[1])
	}
	if len(path) == 0 {
		if defaults := (chartFile{v.root, "values.yaml"}); defaults.exists() {
			return finding.Place{Source: &finding.Source{File: v.shown(defaults)}}
		}
		return finding.Place{}
	}
	s := v.valueSetting(path)
	place := finding.Place{Value: s.value()}
	if s != nil && s.file != nil {
		span := entrySpan(s.entry)
		if extra != nil || span.Start > yamldoc.LineAt(s.file.text, s.entry.Start).End {
			span = s.entry.Key()
		}
		place.Source = s.file.source(span, nil)
	}
	return place
}

// followPointer reads a JSON pointer, in which a number is an index unless the values have it as a key.
func (v valueFinder) followPointer(path fieldpath.Path, pointer string) fieldpath.Path {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, token := range strings.Split(pointer, "/")[1:] {
		_, isKey := path.Child(token).Get(v.in.Values)
		if index, err := strconv.Atoi(token); err == nil && !isKey {
			path = path.Item(index)
		} else {
			path = path.Child(unescape.Replace(token))
		}
	}
	return path
}

// valuePaths records the way to the values of the chart and of all below it, by what Helm's messages call each.
func (c *chart) valuePaths(called string, path fieldpath.Path, into map[string][]fieldpath.Path) {
	into[called] = append(into[called], path)
	names := sets.New[string]()
	for _, d := range c.meta().Dependencies {
		names.Insert(d.Alias)
	}
	for _, sub := range c.folders() {
		names.Insert(sub.meta().Name)
	}
	for name := range names.Delete("") {
		if sub := c.subchart(name); sub != nil {
			sub.valuePaths(name, path.Child(name), into)
		}
	}
}
