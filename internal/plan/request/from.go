package request

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/support/gitrepo"
	"github.com/chartcheck/chartcheck/render"
)

// GitPrefix marks a chart reference that means "this chart, at that commit".
const GitPrefix = "git:"

// From holds the flags that name the chart to upgrade from.
type From struct {
	Ref, Version string
	// ValueFiles replace the new chart's values.
	ValueFiles []string
}

// Validate refuses flags that would have no effect.
func (f From) Validate() error {
	switch {
	case f.Ref == "" && (f.Version != "" || len(f.ValueFiles) > 0):
		return errors.New("--from-version and --from-values need --from, which names the chart to upgrade from")
	case f.Ref == GitPrefix:
		return errors.New("--from git: needs a branch, tag or commit, as in --from git:main")
	case strings.HasPrefix(f.Ref, GitPrefix) && f.Version != "":
		return errors.New("--from-version does not apply to --from git:REF; name the tag as REF")
	}
	return nil
}

// Job upgrades to the next chart from the one that the flags name, if they name one.
func (f From) Job(ctx context.Context, next plan.Chart, cluster plan.Cluster, copies *Copies) (_ Job, err error) {
	job := Job{Chart: next, Cluster: cluster}
	if f.Ref == "" {
		return job, nil
	}
	previous := &plan.Chart{Source: f.source(next.Source), Values: next.Values}
	if len(f.ValueFiles) > 0 {
		previous.Values = render.Values{Files: f.ValueFiles, Stdin: next.Values.Stdin, Piped: next.Values.Piped}
	}
	if ref, inGit := strings.CutPrefix(f.Ref, GitPrefix); inGit {
		previous.Shown = f.Ref
		if previous.Source.Ref, err = checkOut(ctx, next.Source.Ref, ref, copies); err != nil {
			return job, fmt.Errorf("--from %s: %w", f.Ref, err)
		}
	}
	_, missing := os.Stat(next.Source.Ref)
	if job.From = previous; isPath(next.Source.Ref) || missing == nil && f.Ref != next.Source.Ref {
		job.Chart.Source.Repo = "" // It can only be meant for the old chart.
	}
	return job, nil
}

// source shares --repo and the credentials with the old chart unless the new one comes from another repository.
func (f From) source(next render.Source) render.Source {
	source := next
	source.Ref, source.Version = f.Ref, f.Version
	switch {
	case isPath(f.Ref) || strings.HasPrefix(f.Ref, GitPrefix):
		source.Repo, source.Verify = "", false
	case !isPath(next.Ref) && path.Dir(f.Ref) != path.Dir(next.Ref):
		source.Repo, source.Username, source.Password = "", "", ""
	}
	return source
}

// isPath reports whether a reference can only mean a chart on disk.
func isPath(ref string) bool {
	return strings.HasPrefix(ref, ".") || filepath.IsAbs(ref)
}

func checkOut(ctx context.Context, chartDir, ref string, copies *Copies) (string, error) {
	if info, err := os.Stat(chartDir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the chart must be a folder in a git repository, and %s is not a folder", chartDir)
	}
	repo, err := gitrepo.Open(ctx, chartDir)
	if err != nil {
		return "", err
	}
	commit, err := repo.Resolve(ctx, ref)
	if err != nil {
		return "", err
	}
	copied, err := copies.At(ctx, repo, commit, chartDir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there was no chart in %s then; drop --from to rehearse a first install", chartDir)
	}
	if err != nil {
		return "", err
	}
	return copied, copies.Build(ctx, copied)
}
