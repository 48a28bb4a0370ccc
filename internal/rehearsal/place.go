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
	"github.com/chartcheck/chartcheck/internal/plan/origin"
	"github.com/chartcheck/chartcheck/internal/rehearsal/deploy"
	"github.com/chartcheck/chartcheck/internal/rehearsal/locate"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/render"
)

// mostLocated bounds the findings that get a line, for a chart in which everything is wrong.
const mostLocated = 2000

// place gives the finding of each draft its file and line.
func place(ctx context.Context, drafts []rules.Draft, done *played, notesToo bool, redactor *redact.Redactor) {
	p := newPlacer(done, redactor)
	for i, draft := range drafts {
		wantsLine := (draft.Severity != finding.Note || notesToo || draft.Prominent) && i <= mostLocated
		placed := p.place(ctx, draft, wantsLine)
		done.result.Findings[i].Place, done.result.Findings[i].Schema = placed.Place, placed.Schema
	}
}

// placer finds places in all that one operation is made from.
type placer struct {
	done     *played
	redactor *redact.Redactor
	own      *deploy.Made
	locators map[*deploy.Made]*chartLocator
	files    origin.Files
}

type chartLocator struct {
	*locate.Locator
	input locate.Input
}

func newPlacer(done *played, redactor *redact.Redactor) *placer {
	own := &deploy.Made{SyncChart: plan.SyncChart{Release: done.op.Release}, Chart: done.chart, Run: done.run}
	if done.op.Entry != nil {
		own.Entry = *done.op.Entry
	}
	return &placer{done: done, redactor: redactor, own: own, locators: map[*deploy.Made]*chartLocator{}}
}

func (p *placer) madeOf(object *render.Object) *deploy.Made {
	if p.done.op.Sync == nil || p.done.out == nil {
		return p.own
	} else if made := p.done.out.MadeOf(object); made.Chart != nil || made.Origin != nil {
		return made
	}
	return p.own
}

func (p *placer) locatorOf(made *deploy.Made) *chartLocator {
	if p.locators[made] == nil {
		input := locatorInput(made)
		input.Secrets = p.redactor.Find
		p.locators[made] = &chartLocator{locate.New(input), input}
	}
	return p.locators[made]
}

func (p *placer) place(ctx context.Context, draft rules.Draft, wantsLine bool) finding.Finding {
	f, made, journal := draft.Finding, p.madeOf(draft.At), p.done.Journal
	if draft.Setting != nil {
		made = p.madeOf(draft.Setting.Of)
	}
	if f.Source != nil {
		return f
	} else if made.Origin != nil {
		passages := slices.Concat(made.Origin, p.done.op.Sync.Patches)
		f.Source, f.Schema = p.files.Field(passages, draft.At.Stated.Object, draft.Path), f.Schema+draft.SchemaFile
		return f
	}
	locator := p.locatorOf(made)
	if draft.HelmError != "" {
		f.Place = locator.HelmError(ctx, draft.HelmError)
	} else if setting := draft.Setting; setting != nil && made.Chart != nil {
		f.Place = locator.Setting(relative(setting.File), setting.File == evidence.Defaults, setting.Path, draft.OnKey)
	}
	switch {
	case draft.At == nil || made.Chart == nil || f.Source != nil && f.Source.Line > 0:
	case !wantsLine || draft.At.Text == "":
		f.Place = locator.File(draft.At.Template)
	case draft.OnKey:
		f.Place = locator.Key(ctx, documentOf(journal, draft.At), pathInDocument(draft))
	default:
		f.Place = locator.Field(ctx, documentOf(journal, draft.At), pathInDocument(draft))
	}
	if source := locator.File(draft.SchemaFile).Source; source != nil {
		f.Schema += source.File
	} else if draft.SchemaFile != "" {
		f.Schema += "the chart"
	}
	if p.done.op.Entry == nil || p.pointIntoPatch(&f, draft, made) {
		return f
	}
	masked := f.Source
	pointIntoList(&f, &made.Entry, p.findValue(&f, &made.Entry, locator.input))
	if !made.Entry.Foreign {
		pointOutOfArchive(&f, &made.Entry, locator.Locator)
	}
	if draft.Setting != nil && draft.OnKey && f.Source != nil && f.Source != masked {
		// No Secret has the value, so nothing else would know it for a password.
		f.Source = &finding.Source{File: f.Source.File, Line: f.Source.Line}
	}
	return f
}

// pointIntoPatch is for a field that no template has given its value.
func (p *placer) pointIntoPatch(f *finding.Finding, draft rules.Draft, made *deploy.Made) bool {
	if len(made.Release.Patches) == 0 || draft.At == nil || f.Source != nil && f.Source.Line > 0 {
		return false
	}
	source := p.files.Setting(made.Entry.Values, draft.At.Stated.Object, draft.Path)
	if source != nil {
		f.Place = finding.Place{Source: source}
	}
	return source != nil
}

// findValue leads from values that only the plan has to where they are written. It returns the names
// of the user's own values files.
func (p *placer) findValue(f *finding.Finding, entry *plan.Entry, input locate.Input) (own []string) {
	for _, file := range input.ValueFiles {
		own = append(own, file.Name)
	}
	written := &finding.Source{File: entry.File, Line: entry.Line}
	if f.Value != nil && (plan.IsMadeUp(f.Value.File) || f.Value.File == "" && len(entry.Values) > 0) {
		path := fieldpath.Resolve(input.Values, f.Value.Path)
		written = cmp.Or(p.files.Setting(entry.Values, input.Values, path), written)
		f.Value.File, f.Value.Line, own = written.File, written.Line, append(own, written.File)
	}
	if f.Source != nil && plan.IsMadeUp(f.Source.File) {
		f.Source, own = written, append(own, written.File)
	}
	return own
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
func pointIntoList(f *finding.Finding, entry *plan.Entry, own []string) {
	isOwn := func(name string) bool { return slices.Contains(own, name) }
	at := finding.Source{File: relative(entry.File), Line: entry.Line}
	switch {
	case f.Source == nil && f.Severity == finding.Note, f.Source != nil && (!entry.Foreign || isOwn(f.Source.File)):
		return
	case f.Value != nil && isOwn(f.Value.File):
		at.File, at.Line = f.Value.File, f.Value.Line
	case f.Value != nil && f.Value.File == "":
		at.Line = cmp.Or(entry.ArgsLine, at.Line)
	case entry.Foreign && entry.VersionLine > 0:
		at.File, at.Line = cmp.Or(entry.VersionFile, at.File), entry.VersionLine
	}
	f.Template, f.Source = f.Source, &at
}

func locatorInput(made *deploy.Made) locate.Input {
	chart := cmp.Or(made.Chart, &render.Chart{})
	input := locate.Input{Root: relative(made.Release.Chart.Name()), Set: chart.Set}
	if chart.IsDir {
		input.Dir = chart.Path
	}
	if run := made.Run; run != nil && run.Render != nil {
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
