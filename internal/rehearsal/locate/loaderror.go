package locate

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

var (
	inSubchart     = regexp.MustCompile(`error unpacking (?:subchart )?(\S+) in \S+: `)
	unloadableFile = regexp.MustCompile(`cannot load (Chart\.yaml|Chart\.lock|values\.yaml|` +
		`requirements\.yaml|requirements\.lock): `)
	invalidMetadata   = regexp.MustCompile(`validation: chart\.metadata\.(\w+)`)
	missingDependency = regexp.MustCompile(`missing in charts/ directory: ([^\s,]+)`)
	invalidDependency = regexp.MustCompile(`(?:dependency|name or alias) "([^"]+)"`)
)

func (v valueFinder) valuesFileErrorSource(message string) *finding.Source {
	if !strings.Contains(message, "failed to parse ") {
		return nil
	}
	// The message has the name as it was typed, which may not be the one to show.
	named := lists.Filter(v.in.ValueFiles, func(file File) bool {
		return strings.Contains(message, filepath.Base(file.Name)+": ")
	})
	for _, file := range named {
		if source := brokenFileSource(v.openValuesFile(file), message, true); source.Line > 0 || len(named) == 1 {
			return source
		}
	}
	return nil
}

// loadErrorSource is for faults in a chart's Chart.yaml, values.yaml and dependencies.
func (s *sources) loadErrorSource(message string) *finding.Source {
	c := s.root
	for _, match := range inSubchart.FindAllStringSubmatch(message, -1) {
		sub := c.folders()[match[1]]
		if sub == nil {
			sub = &chart{folder: filepath.Join(c.folder, "charts", match[1]), archive: c.archive}
		}
		c = sub
	}
	if match := unloadableFile.FindStringSubmatch(message); match != nil {
		return brokenFileSource(s.openUnloaded(chartFile{c, match[1]}), message, match[1] == "values.yaml")
	}
	metadata := chartFile{c, "Chart.yaml"}
	if match := invalidMetadata.FindStringSubmatch(message); match != nil {
		return keySource(s.openUnloaded(metadata), fieldpath.Keys(match[1]))
	}
	if strings.Contains(message, "chart requires kubeVersion: ") {
		return keySource(s.openUnloaded(metadata), fieldpath.Keys("kubeVersion"))
	}
	if match := missingDependency.FindStringSubmatch(message); match != nil {
		return s.dependencySource(c, match[1], "")
	}
	match := invalidDependency.FindStringSubmatch(message)
	if match != nil && strings.Contains(message, "validation: ") {
		return s.dependencySource(c, match[1], "")
	}
	return nil
}

// openUnloaded falls back on the disk, as Helm may give no files for a chart that does not load.
func (s *sources) openUnloaded(file chartFile) textFile {
	if file.exists() || s.in.Dir == "" || !filepath.IsLocal(file.path()) {
		return s.openChartFile(file)
	}
	opened := textFile{sources: s, shown: s.shown(file), private: !liesWithin(s.in.Dir, file.path())}
	name := filepath.Join(s.in.Dir, file.path())
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		// A file that cannot be read is named without a line.
		data, _ := os.ReadFile(name)
		opened.text = string(bytes.TrimPrefix(data, []byte("\ufeff")))
	}
	return opened
}

// brokenFileSource shows only the key of a line of values, as nothing can say which of them are secret.
func brokenFileSource(file textFile, message string, holdsValues bool) *finding.Source {
	span, found := syntaxFault(file.text, message)
	if mistyped := typeError.FindStringSubmatch(message); !found && mistyped != nil {
		span, found = mistypedField(file.text, mistyped[2])
	}
	if !found {
		return &finding.Source{File: file.shown}
	} else if holdsValues {
		return file.source(span, []yamldoc.Span{afterKey(file.text, yamldoc.LineAt(file.text, span.Start))})
	}
	return file.source(span, nil)
}

// syntaxFault finds the line of a file on which the parser gives the message's problem.
func syntaxFault(text, message string) (yamldoc.Span, bool) {
	for _, doc := range yamldoc.Split(text) {
		if fault, broken := yamldoc.FindFault(doc.Of(text)); broken && strings.Contains(message, fault.Problem) {
			return fault.Line.Shift(doc.Start), fault.HasLine
		}
	}
	return yamldoc.Span{}, false
}

func keySource(file textFile, path fieldpath.Path) *finding.Source {
	if doc, _ := yamldoc.Parse(file.text); doc != nil && len(path) > 0 {
		if entry, depth := doc.Find(path); depth == len(path) {
			return file.source(entrySpan(entry), nil)
		}
	}
	return &finding.Source{File: file.shown}
}

// entrySpan is a scalar, or else the key.
func entrySpan(entry yamldoc.Entry) yamldoc.Span {
	if entry.Scalar && entry.ValueStart < entry.ValueEnd {
		return entry.Value()
	}
	return entry.Key()
}

// dependencySource marks the key of that dependency, or with none its name.
func (s *sources) dependencySource(c *chart, name, marked string) *finding.Source {
	list := chartFile{c, "requirements.yaml"}
	if !list.exists() {
		list.name = "Chart.yaml"
	}
	file := s.openUnloaded(list)
	var path fieldpath.Path
	if doc, _ := yamldoc.Parse(file.text); doc != nil {
		dependencies, _ := fieldpath.Keys("dependencies").Get(doc.Data())
		for i := range asList(dependencies) {
			for _, key := range []string{"name", "alias"} {
				candidate := fieldpath.Keys("dependencies").Item(i).Child(key)
				if path == nil && doc.Scalar(candidate) == name {
					path = fieldpath.Keys("dependencies").Item(i).Child(cmp.Or(marked, key))
				}
			}
		}
	}
	return keySource(file, path)
}
