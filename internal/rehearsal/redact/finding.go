package redact

import (
	"slices"
	"unicode/utf8"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

// Result cleans every text of a result that can carry a value.
func (r *Redactor) Result(result *finding.Result) {
	result.Manifest = HideSecrets(result.Manifest)
	result.Values = slices.Clone(result.Values)
	r.clean(&result.Error, &result.Diff, &result.Manifest, &result.Chart, &result.From, &result.Reason)
	r.clean(&result.ReachedBy)
	for _, effects := range [][]finding.Effect{result.Effects, result.Runs} {
		for i := range effects {
			r.clean(&effects[i].Diff)
			r.object(&effects[i].Object)
		}
	}
	for i := range result.Values {
		r.clean(&result.Values[i])
	}
	for i := range result.Findings {
		r.Finding(&result.Findings[i])
	}
	if changes := result.Changes; changes != nil {
		for _, objects := range [][]finding.Object{changes.Created, changes.Changed, changes.Deleted} {
			for i := range objects {
				r.object(&objects[i])
			}
		}
	}
	if repairs := result.Repairs; repairs != nil {
		for i := range repairs.Remaining {
			r.clean(&repairs.Remaining[i])
		}
		for i := range repairs.Steps {
			r.clean(&repairs.Steps[i].Summary)
		}
	}
}

// Finding cleans every text of a finding that can carry a value. What the finding points to may
// be shared, so that is replaced and not changed.
func (r *Redactor) Finding(f *finding.Finding) {
	r.clean(&f.Message, &f.Detail, &f.Hint, &f.Field, &f.Schema, &f.PolicyFile, &f.Set)
	if f.Object != nil {
		f.Object = new(*f.Object)
		r.object(f.Object)
	}
	if f.Value != nil {
		f.Value = new(*f.Value)
		r.clean(&f.Value.File, &f.Value.Path)
	}
	if f.Source != nil {
		f.Source = r.source(*f.Source)
	}
	if f.Template != nil {
		f.Template = r.source(*f.Template)
	}
	f.Rendered = slices.Clone(f.Rendered)
	for i := range f.Rendered {
		r.clean(&f.Rendered[i].Text)
	}
}

func (r *Redactor) object(object *finding.Object) {
	r.clean(&object.APIVersion, &object.Kind, &object.Namespace, &object.Name)
}

func (r *Redactor) clean(texts ...*string) {
	for _, text := range texts {
		*text = r.Text(*text)
	}
}

func (r *Redactor) source(source finding.Source) *finding.Source {
	spans := r.Find(source.Excerpt)
	source.Column = movedColumn(source.Excerpt, spans, source.Column, false)
	source.EndColumn = movedColumn(source.Excerpt, spans, source.EndColumn, true)
	source.Excerpt = hide(source.Excerpt, spans)
	r.clean(&source.RenderedAs, &source.File)
	return &source
}

// movedColumn follows a column through the hiding. One inside a secret goes to the marker's edge.
func movedColumn(text string, spans []yamldoc.Span, column int, isEnd bool) int {
	shift := 0
	for _, s := range spans {
		first := utf8.RuneCountInString(text[:s.Start]) + 1
		width := utf8.RuneCountInString(text[s.Start:s.End])
		switch {
		case column <= first:
			return column + shift
		case column < first+width && isEnd:
			return first + shift + len(Hidden)
		case column < first+width:
			return first + shift
		}
		shift += len(Hidden) - width
	}
	return column + shift
}
