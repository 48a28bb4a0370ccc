package rehearsal

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/judge/rules"
	"github.com/chartcheck/chartcheck/internal/kube/fieldpath"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
	"github.com/chartcheck/chartcheck/render"
)

// mostLocated bounds the findings that get a line, for a chart in which everything is wrong.
const mostLocated = 2000

// place gives each draft its file and line.
func (r *rehearsal) place(ctx context.Context, chart *render.Chart, run *render.Run, drafts []rules.Draft) []finding.Finding {
	findings := make([]finding.Finding, len(drafts))
	if len(drafts) == 0 {
		return findings
	}
	locator := locate.New(r.locatorInput(chart, run))
	for i, draft := range drafts {
		if draft.HelmError != "" {
			draft.Place = locator.HelmError(ctx, draft.HelmError)
		}
		switch {
		case draft.At == nil || draft.Source != nil && draft.Source.Line > 0:
		case draft.Severity == finding.Note && !r.request.LocateNotes || i > mostLocated || draft.At.Text == "":
			draft.Place = locator.File(draft.At.Template)
		case draft.OnKey:
			draft.Place = locator.Key(ctx, documentOf(run, draft.At), pathInDocument(draft))
		default:
			draft.Place = locator.Field(ctx, documentOf(run, draft.At), pathInDocument(draft))
		}
		if source := locator.File(draft.SchemaFile).Source; source != nil {
			draft.Schema += source.File
		} else if draft.SchemaFile != "" {
			draft.Schema += "the chart"
		}
		findings[i] = draft.Finding
	}
	return findings
}

func (r *rehearsal) locatorInput(chart *render.Chart, run *render.Run) locate.Input {
	input := locate.Input{Root: relative(r.request.Chart.name()), Set: chart.Set, Render: run.Render}
	if chart.IsDir {
		input.Dir = chart.Path
	}
	if run.Values != nil {
		input.Values = run.Values()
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

func documentOf(run *render.Run, object *render.Object) locate.Document {
	document := locate.Document{Template: object.Template, Text: object.Text}
	for _, step := range run.Steps {
		if step.Object == object {
			return document
		}
		if step.Verb != render.VerbDelete && step.Phase == object.Phase && step.Template == object.Template && object.Item < 0 &&
			rules.Identify(step.Stated) == rules.Identify(object.Stated) {
			document.Occurrence++
		}
	}
	document.Occurrence = 0
	return document
}
