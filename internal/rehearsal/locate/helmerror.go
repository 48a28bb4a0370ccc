package locate

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

var (
	// failedError is how both majors report fail and required. Its location is the outermost call.
	failedError = regexp.MustCompile(`execution error at \((.+?):(\d+):(\d+)\): `)
	// templateLocation matches Go's form, Helm's form for parse errors, and a line of Helm 4's traces.
	templateLocation = regexp.MustCompile(`(?m)(?:^|: |error at \(|started at )` +
		`([^:\n()"]+/templates/[^:\n"]+):(\d+)(?::(\d+))?`)
	callsTemplate = regexp.MustCompile(`\b(?:include|tpl)\b`)
	fileOnlyError = regexp.MustCompile(`(?:parse|execution) error in \((.+?)\): `)
)

// HelmError finds the place that an error of Helm 3 or Helm 4 is about. It is zero if none is known.
func (l *Locator) HelmError(ctx context.Context, message string) finding.Place {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// A chart's own message can look like any other, so it is recognised first.
	if match := failedError.FindStringSubmatch(message); match != nil {
		_, words, _ := strings.Cut(message, match[0])
		return finding.Place{Source: l.failureSource(ctx, message, match), Value: l.values.failingValue(words)}
	}
	for _, form := range []*regexp.Regexp{manifestError, strictError} {
		if match := form.FindStringSubmatch(message); match != nil {
			return l.manifestErrorPlace(ctx, match[1], match[2])
		}
	}
	if place := l.values.schemaErrorPlace(message); place.Source != nil || place.Value != nil {
		return place
	}
	s, inline := l.sources, l.values.tplErrorPlace(message)
	return finding.Place{Value: inline.Value, Source: cmp.Or(
		inline.Source, s.crdErrorSource(message), s.templateErrorSource(message),
		l.values.valuesFileErrorSource(message), s.loadErrorSource(message),
	)}
}

// failureSource renders again to find the call of fail or required, which may be in a helper.
func (l *Locator) failureSource(ctx context.Context, message string, match []string) *finding.Source {
	outer, found := l.sources.errorLocation(match[1:])
	if !found {
		return l.sources.templateSource(match[1])
	}
	if !callsTemplate.MatchString(outer.Of(outer.Source)) {
		return l.sources.innermostSource(outer)
	}
	for _, way := range attemptsFor("") {
		r := l.tracer.render(ctx, way)
		if r.err == nil {
			break
		}
		call, said, found := r.program.Failure(r.err)
		if found && strings.Contains(message, match[0]+strings.TrimSpace(said)) {
			return l.sources.innermostSource(outer, call)
		}
	}
	return l.sources.innermostSource(outer)
}

func (s *sources) templateErrorSource(message string) *finding.Source {
	var stack []trace.Location
	for _, match := range templateLocation.FindAllStringSubmatch(message, -1) {
		if at, found := s.errorLocation(match[1:]); found {
			stack = append(stack, at)
		}
	}
	if len(stack) > 0 {
		return s.innermostSource(stack...)
	}
	if match := fileOnlyError.FindStringSubmatch(message); match != nil {
		return s.templateSource(match[1])
	}
	return nil
}

// errorLocation reads a template's name, a line, and a column that counts bytes from 0 or is empty.
func (s *sources) errorLocation(parts []string) (trace.Location, bool) {
	file, found := s.templateFile(parts[0])
	if !found {
		return trace.Location{}, false
	}
	at := trace.Location{Template: parts[0], Source: file.text()}
	lines := yamldoc.Lines(at.Source)
	number, _ := strconv.Atoi(parts[1])
	if len(lines) == 0 || number < 1 || number > len(lines)+1 {
		return trace.Location{}, false
	}
	// An unexpected end of the file is reported on the line after the last.
	at.Span = lines[min(number, len(lines))-1]
	if column, err := strconv.Atoi(parts[2]); err == nil && column < at.End-at.Start {
		if action, found := trace.ActionAt(trace.Actions(at.Source), at.Start+column); found {
			at.Span = yamldoc.Span{Start: max(at.Start, action.Start), End: action.End}
		}
	}
	return at, true
}

// innermostSource passes over packed dependencies if it can, since the author cannot edit those.
func (s *sources) innermostSource(stack ...trace.Location) *finding.Source {
	at := stack[len(stack)-1]
	for _, caller := range slices.Backward(stack) {
		if file, found := s.templateFile(caller.Template); found && (file.archive == "" || s.original(file) != "") {
			at = caller
			break
		}
	}
	return s.sourceAt(at, func(line yamldoc.Span) []yamldoc.Span {
		return guessHiddenSource(at.Source, line)
	})
}
