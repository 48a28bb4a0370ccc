package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/rehearsal/redact"
	"github.com/chartcheck/chartcheck/internal/report"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
)

// ErrFailed says that the verdict is a failure, which the report has explained.
var ErrFailed = errors.New("the check failed")

// Printer writes the results of one command.
type Printer struct {
	// Matrix is set for "ci" and "plan". It adds the closing table, and GitHub's reports whatever the format.
	Matrix bool

	console *Console
	format  string
	files   []reportFile
	color   bool
	github  bool
	blank   report.Report
	// previous is the last of Update's results that was checked.
	previous []finding.Result
}

// NewPrinter checks the options. Call it before the rehearsal.
func NewPrinter(
	ctx context.Context, console *Console, options Options, version string, rules []finding.Rule,
) (*Printer, error) {
	files, err := reportFiles(options.Reports)
	if err != nil {
		return nil, err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the working folder: %w", err)
	}
	p := &Printer{
		console: console, format: options.Format, files: files,
		color: options.Color == "always" ||
			options.Color != "never" && console.Getenv("NO_COLOR") == "" && console.isTerminal(console.Out),
		github: !options.NoGitHub && console.Getenv("GITHUB_ACTIONS") == "true",
		blank:  report.Report{Rules: rules, Version: version, WorkDir: workDir, Verbose: options.Verbose},
	}
	if p.format == "table" {
		p.format = "text"
	}
	// Only the formats for CI systems need the repository, and finding it takes a run of git.
	if p.github || len(files) > 0 || !slices.Contains([]string{"text", "json", "yaml"}, p.format) {
		if repo, err := gitrepo.Open(ctx, workDir); err == nil {
			p.blank.RepoRoot = repo.Root
		} else {
			p.blank.RepoRoot = cmp.Or(console.Getenv("GITHUB_WORKSPACE"), console.Getenv("CI_PROJECT_DIR"))
		}
	}
	return p, nil
}

// ListCharts makes the reports those of "ci".
func (p *Printer) ListCharts() {
	p.Matrix, p.blank.OfCharts = true, true
}

// ListReleases makes the reports those of "plan". It says whether one of them shows the effects' diffs.
func (p *Printer) ListReleases() (showsDiffs bool) {
	p.blank.OfReleases = true
	return p.format == "markdown" || p.github && p.console.Getenv("GITHUB_STEP_SUMMARY") != "" ||
		slices.ContainsFunc(p.files, func(file reportFile) bool { return file.format == "markdown" })
}

// Finish writes the reports. It returns the cause if a result is unchecked, else ErrFailed if one failed.
func (p *Printer) Finish(results []finding.Result) error {
	p.console.Progress.Clear()
	r := p.reportOf(results)
	if err := errors.Join(p.writeStdout(r), p.writeGitHub(r), p.writeFiles(r)); err != nil {
		return err
	}
	return outcome(results)
}

// Update writes one round of --watch.
func (p *Printer) Update(results []finding.Result) error {
	p.console.Progress.Clear()
	defer p.console.Progress.Set("Watching for changes; Ctrl-C ends")
	r := p.reportOf(results)
	if err := p.writeFiles(r); err != nil {
		return err
	}
	if p.format == "json" {
		return report.WriteJSONLine(p.console.Out, r)
	}
	r.Color = p.color
	text := report.Watch(p.previous, r)
	if !slices.ContainsFunc(results, isUnchecked) {
		p.previous = results
	}
	_, err := fmt.Fprintln(p.console.Out, text)
	return err
}

func (p *Printer) reportOf(results []finding.Result) report.Report {
	for i := range results {
		// No rehearsal may have seen it, and its chart's address may have a password.
		if isUnchecked(results[i]) {
			new(redact.Redactor).Result(&results[i])
		}
	}
	r := p.blank
	r.Results = results
	return r
}

// Paths lists the report files.
func (p *Printer) Paths() []string {
	var paths []string
	for _, file := range p.files {
		paths = append(paths, file.path)
	}
	return paths
}

// IsStream reports whether standard output or standard error goes to the file.
func (p *Printer) IsStream(info fs.FileInfo) bool {
	return slices.ContainsFunc([]io.Writer{p.console.Out, p.console.Err}, func(stream io.Writer) bool {
		file, isFile := stream.(*os.File)
		if !isFile {
			return false
		}
		own, err := file.Stat()
		return err == nil && os.SameFile(own, info)
	})
}

func (p *Printer) writeStdout(r report.Report) error {
	out, results := p.console.Out, r.Results
	r.Color = p.color
	if p.format != "text" {
		return report.Write(out, p.format, r)
	}
	// The message on standard error is then all that there is to say.
	if !p.Matrix && len(results) > 0 && !slices.ContainsFunc(results, isChecked) {
		return nil
	}
	if err := report.Write(out, "text", r); err != nil || !p.Matrix || r.OfReleases || len(results) == 0 ||
		!p.console.isTerminal(out) {
		return err
	}
	_, err := fmt.Fprint(out, "\n", report.Table(r))
	return err
}

func (p *Printer) writeGitHub(r report.Report) error {
	if !p.github || !p.Matrix && p.format != "text" {
		return nil
	}
	// The runner reads commands from both streams, and other formats must stay parseable.
	annotations := p.console.Err
	switch p.format {
	case "text":
		annotations = p.console.Out
	case "github":
		annotations = io.Discard
	}
	err := report.Write(annotations, "github", r)
	if summary := p.console.Getenv("GITHUB_STEP_SUMMARY"); summary != "" {
		err = errors.Join(err, writeFile(reportFile{"markdown", summary}, os.O_APPEND, r))
	}
	return err
}

func (p *Printer) writeFiles(r report.Report) error {
	var failures []error
	for _, file := range p.files {
		failures = append(failures, writeFile(file, os.O_TRUNC, r))
	}
	return errors.Join(failures...)
}

func writeFile(to reportFile, mode int, r report.Report) error {
	file, err := os.OpenFile(to.path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err == nil {
		err = errors.Join(report.Write(file, to.format, r), file.Close())
	}
	if err != nil {
		return fmt.Errorf("writing the %s report: %w", to.format, err)
	}
	return nil
}
