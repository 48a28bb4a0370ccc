package locate

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate/trace"
	"github.com/chartcheck/chartcheck/internal/support/lists"
)

// agreement says how far a traced render bears out the document that Helm sent.
type agreement int

const (
	noAgreement agreement = iota
	otherValue            // the field is there, with another value
	sameField             // the field is the same, though the document is not
	sameText
)

type answer struct {
	trace.Explanation
	agreement agreement
	value     any
	// document is the traced one, and entry the field in it.
	document traced
	entry    yamldoc.Entry
}

// explain traces the chart until a render bears out the field.
func (tr *tracer) explain(ctx context.Context, q question) (answer, bool) {
	file, known := tr.templateFile(q.Template)
	if known && !strings.HasPrefix(file.name, "templates/") {
		a := tr.answer(q, documentsOf(trace.Literal(q.Template, file.text())))
		return a, a.agreement >= sameField
	}
	if !known {
		q.Template = ""
	}
	var earlier answer
	for _, way := range attemptsFor(q.Template) {
		a := tr.answer(q, tr.documents(ctx, way, q.Template))
		// With other templates left out, a template may take other branches: only its whole text is proof.
		if a.agreement == sameText || a.agreement == sameField && way.only == "" {
			return a, true
		}
		if isRandom(earlier, a) {
			a.ValuesPath = nil
			return a, true
		}
		earlier = a
	}
	return answer{}, false
}

// isRandom reports whether one action gave two renders different values. That it gave the real
// render a third is then no sign of a post-renderer's edit.
func isRandom(a, b answer) bool {
	return a.agreement != noAgreement && b.agreement != noAgreement && b.Computed &&
		a.Key.Location == b.Key.Location && !reflect.DeepEqual(a.value, b.value)
}

func (tr *tracer) answer(q question, documents []traced) answer {
	match, found := tr.counterpart(q, documents)
	if !found {
		return answer{}
	}
	a, entry := answer{agreement: sameText}, q.entry
	if match.text() != q.Text {
		doc := tr.parsed.get(match.text())
		path, aligned := align(q, doc)
		if !aligned {
			return answer{}
		}
		var depth int
		entry, depth = doc.Find(slices.Concat(path, q.missing))
		if depth != len(path) || entry.Scalar != q.entry.Scalar {
			return answer{}
		}
		a.agreement = sameField
		a.value, _ = path.Get(doc.Data())
		if sent, _ := q.path.Get(q.sent.Data()); entry.Scalar && !reflect.DeepEqual(sent, a.value) {
			a.agreement = otherValue
		}
	}
	a.document, a.entry = match, entry
	if a.Explanation, found = match.output.Explain(entry.Shift(match.Start)); !found {
		return answer{}
	}
	return a
}

type identity struct{ kind, namespace, name string }

func identityOf(doc *yamldoc.Document) identity {
	return identity{
		kind:      doc.Scalar(fieldpath.Keys("kind")),
		namespace: doc.Scalar(fieldpath.Keys("metadata", "namespace")),
		name:      doc.Scalar(fieldpath.Keys("metadata", "name")),
	}
}

// counterpart finds the traced document that became the one that Helm sent.
func (tr *tracer) counterpart(q question, documents []traced) (traced, bool) {
	if exact := lists.Filter(documents, func(t traced) bool { return t.text() == q.Text }); len(exact) == 1 {
		return exact[0], true
	}
	sent := identityOf(q.sent)
	id := func(t traced) identity { return identityOf(tr.parsed.get(t.text())) }
	sameKind := lists.Filter(documents, func(t traced) bool {
		return strings.Contains(t.text(), sent.kind) && tr.parsed.get(t.text()) != nil && id(t).kind == sent.kind
	})
	same := lists.Filter(sameKind, func(t traced) bool { return id(t) == sent })
	if len(same) == 0 {
		same = lists.Filter(sameKind, func(t traced) bool { return id(t).name == sent.name })
		if len(same) > 1 {
			return traced{}, false
		}
	}
	switch {
	case q.Template == "" && len(same) != 1:
		return traced{}, false
	case len(same) == 0:
		return tr.mostAlike(q.sent, sameKind)
	case q.Occurrence < 0 || q.Occurrence >= len(same):
		return traced{}, false
	}
	return same[q.Occurrence], true
}

// mostAlike is for a document whose name is random or was changed. It allows no tie.
func (tr *tracer) mostAlike(sent *yamldoc.Document, documents []traced) (best traced, found bool) {
	fewest := -1
	for _, t := range documents {
		data := tr.parsed.get(t.text()).Data()
		switch count := differences(sent.Data(), data) + differences(data, sent.Data()); {
		case fewest < 0 || count < fewest:
			best, found, fewest = t, true, count
		case count == fewest:
			found = false
		}
	}
	return best, found
}

func differences(a, b any) int {
	count := 0
	fieldpath.Walk(a, func(path fieldpath.Path, value any) bool {
		switch value.(type) {
		case map[string]any, []any:
		default:
			if other, _ := path.Get(b); other != value {
				count++
			}
		}
		return true
	})
	return count
}

// align returns the field's path in a traced document. A post-renderer may have moved list items.
func align(q question, doc *yamldoc.Document) (fieldpath.Path, bool) {
	sameLayout := strings.Count(q.Text, "\n") == strings.Count(doc.Text, "\n")
	var path fieldpath.Path
	for i, step := range q.path {
		if step.IsIndex {
			sentList, _ := q.path[:i].Get(q.sent.Data())
			tracedList, _ := path.Get(doc.Data())
			if step.Index = alignItem(asList(sentList), asList(tracedList), step.Index, sameLayout); step.Index < 0 {
				return nil, false
			}
		}
		path = append(path, step)
	}
	return path, doc.Data() != nil && q.sent.Data() != nil
}

// alignItem returns the index in traced of sent[index], or -1.
func alignItem(sent, traced []any, index int, sameLayout bool) int {
	if index >= len(sent) {
		return -1
	}
	item, sameLength := sent[index], len(sent) == len(traced)
	if sameLength && reflect.DeepEqual(traced[index], item) {
		return index
	}
	for _, alike := range []func(a, b any) bool{reflect.DeepEqual, sameName} {
		matches := func(other any) bool { return alike(item, other) }
		if len(lists.Filter(traced, matches)) == 1 && len(lists.Filter(sent, matches)) == 1 {
			return slices.IndexFunc(traced, matches)
		}
	}
	if !sameLength || !sameLayout && len(sent) > 1 {
		return -1
	}
	for i, other := range sent {
		if i != index && !reflect.DeepEqual(other, traced[i]) &&
			(reflect.DeepEqual(other, traced[index]) || sameName(other, traced[index])) {
			return -1
		}
	}
	return index
}

func sameName(a, b any) bool {
	nameA, found := fieldpath.Keys("name").Get(a)
	nameB, _ := fieldpath.Keys("name").Get(b)
	return found && reflect.DeepEqual(nameA, nameB)
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}
