package releaselist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/support/lists"
	"github.com/chartcheck/chartcheck/render"
)

const parallelFetches = 8

// located is a chart on this machine.
type located struct {
	render.Stored
	isForeign bool
	// outdated are the dependencies of which its folder holds another version.
	outdated []string
}

// fetch puts the steps' charts and values on this machine, side by side and each chart once. What
// cannot be had is its entry's loss alone.
func (r *Reader) fetch(ctx context.Context, steps []step) {
	type chart struct {
		source render.Source
		base   *request.Base
	}
	var entries []*entry
	for _, same := range lists.GroupBy(steps, func(s step) *entry { return s.entry }) {
		if same[0].unavailable == "" {
			entries = append(entries, same[0].entry)
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for _, same := range lists.GroupBy(entries, func(e *entry) chart { return chart{e.release.Chart.Source, e.base} }) {
		group.Go(func() error {
			found, err := r.locate(ctx, same[0])
			for _, each := range same {
				each.use(ctx, found, err)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (e *entry) use(ctx context.Context, found located, err error) {
	chart, name := &e.release.Chart, strings.TrimSpace(e.Chart+" "+e.Version)
	if e.Repo != "" {
		name += " from " + e.Repo
	}
	if err != nil {
		e.unavailable = fmt.Sprintf("cannot get the chart %s: %v", name, err)
		return
	} else if found.Unconfirmed != nil {
		e.unconfirmed = fmt.Sprintf("the chart %s is an earlier download, as its repository does not answer", name)
	} else if len(found.outdated) > 0 {
		e.unconfirmed = fmt.Sprintf("%s was not checked: %s holds another version; run helm dependency build",
			strings.Join(found.outdated, ", "), filepath.Join(e.Path, "charts"))
	}
	source := render.Source{Ref: found.Path, NoPlugins: chart.Source.NoPlugins}
	if e.mayBeLocal() && (!found.isForeign || isFile(e.Path)) {
		chart.Shown, source.Verify, source.Keyring = e.Path, chart.Source.Verify, chart.Source.Keyring
	} else {
		chart.Origin = &render.Source{Repo: e.Repo, Version: e.Version, PlainHTTP: chart.Source.PlainHTTP}
	}
	if chart.Source, e.place.Foreign = source, found.isForeign; e.base != nil {
		if err := editFiles(&chart.Values, e.copyFromBase(ctx)); err != nil {
			e.unavailable = err.Error()
		}
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// copyFromBase keeps the scheme of a plugin's address, which may name a file.
func (e *entry) copyFromBase(ctx context.Context) func(string) (string, error) {
	return func(path string) (string, error) {
		scheme, file, isURL := strings.Cut(path, "://")
		if !isURL {
			return e.base.File(ctx, path)
		} else if !isFile(file) {
			return path, nil
		}
		copied, err := e.base.File(ctx, file)
		return scheme + "://" + copied, err
	}
}

func (r *Reader) locate(ctx context.Context, e *entry) (located, error) {
	source := e.release.Chart.Source
	if e.mayBeLocal() {
		found, err := r.locateInCheckout(ctx, e)
		repository, name, _ := strings.Cut(e.Chart, "/")
		added, isAdded := render.AddedRepository(source, repository)
		if !errors.Is(err, fs.ErrNotExist) {
			return found, err
		} else if !isAdded || name == "" {
			return found, errors.New("there is no such folder or archive, and the entry names no repo")
		}
		source = added
		source.Ref = name
	} else if strings.HasPrefix(source.Repo, "oci://") {
		source.Ref, source.Repo = strings.TrimSuffix(source.Repo, "/")+"/"+source.Ref, ""
	} else {
		source, _ = render.AddedRepository(source, cmp.Or(strings.TrimPrefix(source.Repo, "@"), source.Ref))
	}
	if path, err := r.Sources.Find(source); path != "" || err != nil {
		if err == nil {
			path, err = r.Copies.Complete(ctx, path, false)
		}
		return located{Stored: render.Stored{Path: path}, isForeign: true}, err
	}
	stored, err := r.Store.Fetch(ctx, source)
	return located{Stored: stored, isForeign: true}, err
}

// locateInCheckout gives an error that wraps fs.ErrNotExist only if there is no such path.
func (r *Reader) locateInCheckout(ctx context.Context, e *entry) (found located, err error) {
	found.Path = e.Path
	if e.base != nil {
		if found.Path, err = e.base.Chart(ctx, e.Path); err == nil {
			return found, asText(r.Copies.Build(ctx, found.Path))
		} else if found.Path, err = e.base.File(ctx, e.Path); err != nil {
			return found, err
		}
	}
	if _, err := os.Stat(found.Path); err != nil {
		return found, err
	} else if found.isForeign = isFile(found.Path); found.isForeign {
		return found, nil
	}
	if found.Path, err = r.Copies.Complete(ctx, found.Path, e.release.Chart.Source.DependencyUpdate); err == nil {
		found.outdated = render.OutdatedDependencies(found.Path)
	}
	return found, asText(err)
}

// asText keeps a missing dependency from being taken for a missing chart.
func asText(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New(err.Error())
	}
	return err
}
