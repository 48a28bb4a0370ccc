package locate

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
)

// placeOfAnswer prefers the slip that a faulty field comes from to the line that wrote the field.
func (l *Locator) placeOfAnswer(q question, a answer) finding.Place {
	if place, found := l.unparsedBehind(q, a); found {
		return place
	}
	place := l.explainedPlace(q, a.Explanation)
	if slip, found := l.slipBehind(q, a); found {
		own, moved := cmp.Or(place.Source, &finding.Source{}), l.slipPlace(a.document, slip.blamed, slip.span)
		if moved.Source != nil && (moved.Source.File != own.File || moved.Source.Line != own.Line) {
			return moved
		}
	} else if inFile := l.sources.lineInFile(a.document, a.Key, a.entry.Start); inFile != nil {
		return finding.Place{Source: inFile}
	}
	return place
}

// slipBehind finds the wrong indentation or white space that a document which parses owes a faulty field to.
func (l *Locator) slipBehind(q question, a answer) (mending, bool) {
	const mostSearches = 20
	now, parses := flawsOf(a.document.text())
	// Of a custom resource the fields are not known here.
	mayBeMisplaced := now.misfits > 0 || q.markKey && now.empties > 0
	if !parses || !mayBeMisplaced || l.searches == mostSearches {
		return mending{}, false
	}
	l.searches++
	symptoms := []int{a.entry.Start}
	// What is missing here may have gone astray elsewhere.
	if doc := l.sources.parsed.get(a.document.text()); doc != nil && len(now.undeclared) > 0 && !q.isOnKey() {
		stray, _ := doc.Find(now.undeclared[0])
		symptoms = append(symptoms, stray.Start)
	}
	best := mendings(a.document, symptoms...)
	if len(best) != 1 || best[0].misfits >= now.misfits && (!best[0].realigns || best[0].empties >= now.empties) {
		return mending{}, false
	}
	changes := func(path fieldpath.Path) bool {
		stated, _ := path.Get(now.data)
		mended, _ := path.Get(best[0].data)
		return !reflect.DeepEqual(stated, mended)
	}
	// The server tells a fault of a workload's selector at the labels of its Pods.
	isOfLabels := slices.Equal(q.path, fieldpath.Keys("spec", "template", "metadata", "labels"))
	return best[0], changes(q.path) ||
		isOfLabels && changes(fieldpath.Keys("spec", "selector"))
}

// unparsedBehind finds the broken line of a helper whose text fromYaml has turned into a key named Error.
func (l *Locator) unparsedBehind(q question, a answer) (finding.Place, bool) {
	helper := a.document.output.Unparsed
	isError := len(q.path) > 0 && q.path[len(q.path)-1].Key == "Error" || q.sent.Scalar(fieldpath.Keys("Error")) != ""
	if helper == nil || !isError {
		return finding.Place{}, false
	}
	fault, _ := yamldoc.FindFault(helper.Text)
	if !fault.HasLine {
		return finding.Place{}, false
	}
	place := l.brokenLinePlace(traced{helper, yamldoc.Span{End: len(helper.Text)}}, fault.Line, nil)
	// A part of a Secret does not show that it is one.
	if place.Rendered = nil; place.Source != nil {
		place.Source = &finding.Source{File: place.Source.File, Line: place.Source.Line}
	}
	return place, place.Source != nil
}

// brokenLinePlace always shows the rendered lines, since the fault is often in their indentation.
func (l *Locator) brokenLinePlace(doc traced, line yamldoc.Span, file *finding.Source) finding.Place {
	at, found := doc.output.LineSource(line.Shift(doc.Start))
	best, written := mendings(doc, line.Start), line
	if now, parses := flawsOf(doc.text()); parses && len(best) > 0 && best[0].misfits >= now.misfits {
		best = nil
	}
	isOwn := func(m mending) bool { return found && isSameLine(m.blamed, at) }
	if len(best) == 1 && !isOwn(best[0]) {
		at, found, written = best[0].blamed, true, best[0].span
	} else if len(best) > 1 {
		found = slices.ContainsFunc(best, isOwn)
	}
	var place finding.Place
	if found {
		place = l.slipPlace(doc, at, written)
	}
	// Where no move of the action mends it, the slip is in the text that the action prints.
	if path, number := doc.output.ValueAt(doc.Start + line.Start); len(best) == 0 && path != nil {
		place.Value = l.values.valueAt(path, number)
	} else if len(best) == 0 && found {
		place.Source = cmp.Or(l.sources.lineInFile(doc, at, line.Start), place.Source)
	}
	place.Source = cmp.Or(place.Source, file)
	place.Rendered = l.sources.renderedLines(doc.text(), line.Start, guessSecretLines(doc.text()))
	return place
}

// slipPlace describes the source of a part of a document whose structure is in doubt.
func (l *Locator) slipPlace(doc traced, at trace.Part, written yamldoc.Span) finding.Place {
	secrets := guessSecretLines(doc.text())
	source := l.sources.sourceAt(at.Location, func(sourceLine yamldoc.Span) []yamldoc.Span {
		if slices.ContainsFunc(secrets, written.Overlaps) {
			return literalsWithoutKey(at.Source, sourceLine)
		}
		return guessHiddenSource(at.Source, sourceLine)
	})
	if source != nil && at.Computed {
		line := yamldoc.LineAt(doc.text(), written.Start).Trim(doc.text())
		source.RenderedAs = l.sources.renderedAs(doc.text(), line, secrets)
	}
	return finding.Place{Source: source}
}
