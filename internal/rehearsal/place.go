package rehearsal

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/evidence"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// mostLocated bounds the findings that get a line, for a chart in which everything is wrong.
const mostLocated = 2000

// place gives the finding of each draft its file and line.
func place(ctx context.Context, drafts []rules.Draft, done *played, notesToo bool, redactor *redact.Redactor) {
	if len(drafts) == 0 {
		return
	}
	input := locatorInput(done)
	input.Secrets = redactor.Find
	locator := locate.New(input)
	for i, draft := range drafts {
		f := &done.result.Findings[i]
		if draft.HelmError != "" {
			f.Place = locator.HelmError(ctx, draft.HelmError)
		}
		switch {
		case draft.At == nil || done.chart == nil || f.Source != nil && f.Source.Line > 0:
		case draft.Severity == finding.Note && !notesToo && !draft.Prominent ||
			i > mostLocated || draft.At.Text == "":
			f.Place = locator.File(draft.At.Template)
		case draft.OnKey:
			f.Place = locator.Key(ctx, documentOf(done.Journal, draft.At), pathInDocument(draft))
		default:
			f.Place = locator.Field(ctx, documentOf(done.Journal, draft.At), pathInDocument(draft))
		}
		if source := locator.File(draft.SchemaFile).Source; source != nil {
			f.Schema += source.File
		} else if draft.SchemaFile != "" {
			f.Schema += "the chart"
		}
		if entry := done.op.Entry; entry != nil {
			pointIntoList(f, entry, input.ValueFiles)
			if !entry.Foreign {
				pointOutOfArchive(f, entry, locator)
			}
		}
	}
}

// pointOutOfArchive does for a local chart's packed dependency what pointIntoList does for a remote chart.
func pointOutOfArchive(f *finding.Finding, entry *plan.Entry, locator *locate.Locator) {
	at := locator.Packing(cmp.Or(f.Source, &finding.Source{}).File)
	switch {
	case at == nil:
		return
	case f.Value != nil && f.Value.File == "":
		at = &finding.Source{File: relative(entry.File), Line: cmp.Or(entry.ArgsLine, entry.Line)}
	case f.Value != nil && locator.Packing(f.Value.File) == nil:
		at = &finding.Source{File: f.Value.File, Line: f.Value.Line}
	}
	f.Template, f.Source = f.Source, &finding.Source{File: at.File, Line: at.Line}
}

// pointIntoList leads from a chart that is not the user's to the value that they have set, or else
// to the version that they have chosen. A fault with no place at all gets the release's entry.
func pointIntoList(f *finding.Finding, entry *plan.Entry, own []locate.File) {
	isOwn := func(name string) bool {
		return slices.ContainsFunc(own, func(file locate.File) bool { return file.Name == name })
	}
	at := finding.Source{File: relative(entry.File), Line: entry.Line}
	switch {
	case f.Source == nil && f.Severity == finding.Note, f.Source != nil && (!entry.Foreign || isOwn(f.Source.File)):
		return
	case f.Value != nil && isOwn(f.Value.File):
		at.File, at.Line = f.Value.File, f.Value.Line
	case f.Value != nil && f.Value.File == "":
		at.Line = cmp.Or(entry.ArgsLine, at.Line)
	case entry.Foreign:
		at.Line = cmp.Or(entry.VersionLine, at.Line)
	}
	f.Template, f.Source = f.Source, &at
}

func locatorInput(done *played) locate.Input {
	chart := cmp.Or(done.chart, &render.Chart{})
	input := locate.Input{Root: relative(done.Chart.Name()), Set: chart.Set}
	if chart.IsDir {
		input.Dir = chart.Path
	}
	if run := done.run; run != nil && run.Render != nil {
		input.Values, input.Render = run.Values(), run.Render
	}
	for _, file := range chart.Files {
		input.Files = append(input.Files, locate.File(file))
	}
	for _, file := range chart.ValueFiles {
		input.ValueFiles = append(input.ValueFiles, locate.File{Name: relative(file.Name), Data: file.Data})
	}
	return input
}

// relative shortens a path on this machine to one from the working folder, and leaves other names.
func relative(name string) string {
	if _, err := os.Stat(name); err != nil {
		return name
	}
	if here, err := os.Getwd(); err == nil && filepath.IsAbs(name) {
		if short, err := filepath.Rel(here, name); err == nil {
			name = short
		}
	}
	return filepath.ToSlash(filepath.Clean(name))
}

func pathInDocument(draft rules.Draft) fieldpath.Path {
	if draft.At.Item < 0 {
		return draft.Path
	}
	return slices.Concat(fieldpath.Keys("items").Item(draft.At.Item), draft.Path)
}

// documentOf counts the object's twins that come before it in its template.
func documentOf(journal []*evidence.Entry, object *render.Object) locate.Document {
	document, twins := locate.Document{Template: object.Template, Text: object.Text}, sets.New[*render.Object]()
	for _, entry := range journal {
		if entry.Object == object {
			document.Occurrence = twins.Len()
			break
		}
		if entry.Verb != render.VerbDelete && entry.Phase == object.Phase && entry.Template == object.Template &&
			object.Item < 0 && entry.ID() == evidence.Identify(object.Stated) {
			twins.Insert(entry.Object)
		}
	}
	return document
}
