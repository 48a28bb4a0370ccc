package locate

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

var (
	manifestError = regexp.MustCompile(`YAML parse error on (.+?): (.*)`)
	// strictError is from the parser that a post-renderer's input goes through.
	strictError  = regexp.MustCompile(`(?s): parsing (\S+/templates/.+?): (.*)`)
	typeError    = regexp.MustCompile(`cannot unmarshal (\w+) into Go (?:struct field \w*\.(\S+)|value) of type`)
	firstContent = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*`)
	crdError     = regexp.MustCompile(`failed to install CRD (crds/.+?): (.*)`)
	invalidCRD   = regexp.MustCompile(`"([^"]+)" is invalid: \[?([^\s:]+)`)
)

// manifestHead is what Helm decodes of each document to sort it.
type manifestHead struct {
	APIVersion, Kind string
	Metadata         *struct {
		Name        string
		Annotations map[string]string
	}
}

// manifestErrorPlace finds the rendered document that gives Helm's error, and the source of its line.
func (l *Locator) manifestErrorPlace(ctx context.Context, template, problem string) finding.Place {
	file := l.sources.templateSource(template)
	if file == nil {
		return finding.Place{}
	}
	for _, way := range attemptsFor(template) {
		for _, doc := range l.tracer.documents(ctx, way, template) {
			if span, found := faultIn(doc, problem); found {
				return l.brokenLinePlace(doc, span, file)
			}
		}
	}
	return finding.Place{Source: file}
}

// faultIn returns the part of a document that is at fault, if it fails as Helm said.
func faultIn(doc traced, problem string) (yamldoc.Span, bool) {
	text := doc.text()
	if fault, broken := yamldoc.FindFault(text); broken {
		return fault.Line, fault.HasLine && strings.Contains(problem, fault.Problem) &&
			(sameErrorLine(text, problem) || strings.Contains(problem, "MalformedYAMLError"))
	} else if fault, found := yamldoc.FindRepeatedKey(text); found && strings.Contains(problem, fault.Problem) {
		return fault.Line, true
	}
	said := typeError.FindStringSubmatch(problem)
	err := yaml.Unmarshal([]byte(text), &manifestHead{})
	if said == nil || err == nil || !strings.Contains(err.Error(), "cannot unmarshal "+said[1]) {
		return yamldoc.Span{}, false
	}
	if said[2] == "" {
		if line := firstContent.FindStringIndex(text); line != nil {
			return yamldoc.Span{Start: line[0], End: line[1]}.Trim(text), true
		}
	}
	return mistypedField(text, said[2])
}

var errorLine = regexp.MustCompile(`yaml: line \d+: `)

// sameErrorLine checks the line in Helm's message. Helm 4 keeps a document's last newline, and
// Helm 3 keeps the second of two separators in a row, so each may count one more.
func sameErrorLine(text, problem string) bool {
	for _, variant := range []string{text, text + "\n", "---\n" + text} {
		_, err := yaml.YAMLToJSON([]byte(variant))
		if err != nil && errorLine.FindString(err.Error()) == errorLine.FindString(problem) {
			return true
		}
	}
	return false
}

// mistypedField finds the field that a Go decoder names. It does not name the keys of a map.
func mistypedField(text, field string) (yamldoc.Span, bool) {
	doc, _ := yamldoc.Parse(text)
	if doc == nil || field == "" {
		return yamldoc.Span{}, false
	}
	path := fieldpath.Resolve(doc.Data(), field)
	value, _ := path.Get(doc.Data())
	if fields, isMap := value.(map[string]any); isMap && path[len(path)-1].Key == "annotations" {
		path = append(path, firstCollection(fields)...)
	}
	entry, depth := doc.Find(path)
	return yamldoc.Span{Start: entry.Start, End: yamldoc.LineAt(text, entry.Start).End}, depth > 0
}

func firstCollection(fields map[string]any) fieldpath.Path {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch fields[key].(type) {
		case map[string]any, []any:
			return fieldpath.Keys(key)
		}
	}
	return nil
}

// crdErrorSource has to search, as Helm does not say which chart the file belongs to.
func (s *sources) crdErrorSource(message string) *finding.Source {
	match := crdError.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	var named, atFault []*finding.Source
	for _, c := range s.root.withSubcharts() {
		if file := (chartFile{c, match[1]}); file.exists() {
			named = append(named, &finding.Source{File: s.shown(file)})
			if span, found := crdFault(file.text(), match[2]); found {
				atFault = append(atFault, s.openChartFile(file).source(span, guessSecretLines(file.text())))
			}
		}
	}
	switch {
	case len(atFault) == 1:
		return atFault[0]
	case len(named) == 1:
		return named[0]
	}
	return nil
}

func crdFault(text, problem string) (yamldoc.Span, bool) {
	invalid := invalidCRD.FindStringSubmatch(problem)
	if invalid == nil {
		return syntaxFault(text, problem)
	}
	for _, t := range documentsOf(trace.Literal("", text)) {
		if doc, _ := yamldoc.Parse(t.text()); doc != nil && identityOf(doc).name == invalid[1] {
			path := fieldpath.Resolve(doc.Data(), invalid[2])
			// The server names some fields by their place in its internal type, which the file lacks.
			entry, depth := doc.Find(path)
			return entrySpan(entry.Shift(t.Start)), depth > 0 && depth >= len(path)-1
		}
	}
	return yamldoc.Span{}, false
}
