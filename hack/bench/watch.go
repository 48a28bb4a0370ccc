package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

// soakBaseline is the check by which caches have filled.
const soakBaseline = 50

// watcher is chartcheck dryrun --watch on a copy of a chart.
type watcher struct {
	tree    tree
	process *background
	chart   string
	// objects is the count in the first report.
	objects, saves int
}

func chartName(path string) (string, error) {
	chart, err := loader.Load(path)
	if err != nil {
		return "", fmt.Errorf("load %s: %w", path, err)
	}
	return chart.Name(), nil
}

func (r *runner) copyChart(path string) (string, error) {
	dir, err := os.MkdirTemp(r.dir, "watch-")
	if err != nil {
		return "", err
	}
	name, err := chartName(path)
	if err != nil {
		return "", err
	}
	copied := filepath.Join(dir, name)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return copied, os.CopyFS(copied, os.DirFS(path))
	}
	return copied, chartutil.ExpandFile(dir, path)
}

// watching makes a scenario of what uses a watcher, which it gets after the first verdict.
func (b *bench) watching(use func(ctx context.Context, name string, w *watcher) error) scenario {
	return b.eachChart(func(ctx context.Context, chart subject) error {
		return b.watchChart(ctx, chart.path, nil, func(w *watcher) error { return use(ctx, chart.name, w) })
	})
}

func (b *bench) watchChart(ctx context.Context, path string, flags []string, use func(*watcher) error) error {
	copied, err := b.runner.copyChart(path)
	if err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	w := &watcher{chart: copied}
	if err := w.save(); err != nil {
		return err
	}
	args := append([]string{"dryrun", releaseName, copied, "--no-cluster", "--watch"}, flags...)
	if w.process, err = w.tree.background(b.runner.chartcheck(ctx, args...)); err != nil {
		return err
	}
	defer w.process.stop(syscall.SIGTERM)
	if w.objects, err = w.nextPass(ctx); err != nil {
		return err
	}
	return use(w)
}

func (w *watcher) saving() *contender {
	return &contender{
		name: "`chartcheck dryrun --watch`", note: "from saving a template, when idle, to the verdict",
		resident: &w.tree, prepare: w.rest,
		run: func(ctx context.Context, _ *tree) error { return w.edit(ctx) },
	}
}

func (w *watcher) rest(ctx context.Context) error { return w.tree.awaitIdle(ctx, time.Second) }

// save writes content never seen before, with one more object on every other save.
func (w *watcher) save() error {
	content := ""
	for i := range 1 + w.saves%2 {
		content += fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\n"+
			"metadata: {name: bench-edit-%d}\ndata: {save: \"%d\"}\n", i, w.saves)
	}
	return writeFiles(w.chart, map[string]string{"templates/bench-edit.yaml": content})
}

// edit saves and waits for the verdict on that save, which the count of objects tells from a repeat of the last.
func (w *watcher) edit(ctx context.Context) error {
	w.saves++
	if err := w.save(); err != nil {
		return err
	}
	for {
		if objects, err := w.nextPass(ctx); err != nil || objects == w.objects+w.saves%2 {
			return err
		}
	}
}

func (w *watcher) nextPass(ctx context.Context) (objects int, err error) {
	line, err := w.process.nextLine(ctx)
	if err != nil {
		return 0, err
	}
	return passedObjects(line, 1)
}

func (b *bench) watch(ctx context.Context, name string, w *watcher) error {
	template := b.runner.helmTemplate(w.chart)
	template.prepare = w.rest
	save := w.saving()
	objects, err := b.runner.renderedObjects(ctx, w.chart)
	if err != nil {
		return err
	}
	kubeconform, err := b.runner.kubeconform(ctx, w.chart, objects)
	if err != nil {
		return err
	}
	title := "Watch, " + name
	if err := b.compare(ctx, title, template, save, kubeconform); err != nil {
		return err
	}
	b.page.addRatioGoal(title+", against `helm template`", save, template, 1.5)
	return nil
}

func (b *bench) soakWatch(ctx context.Context, name string, w *watcher) error {
	rows := [][]string{{"After check", "PSS", "RSS"}}
	for _, checks := range []int{soakBaseline, b.soak} {
		fmt.Fprintf(os.Stderr, "Soak, %s: up to check %d\n", name, checks)
		for w.saves < checks {
			if err := w.edit(ctx); err != nil {
				return fmt.Errorf("check %d: %w", w.saves, err)
			}
		}
		if err := w.rest(ctx); err != nil {
			return err
		}
		used := memoryOf(w.tree.pids())
		rows = append(rows, []string{fmt.Sprint(checks), megabytes(used.pss), megabytes(used.rss)})
	}
	return b.page.printTable("Memory of a long watch, "+name, rows)
}
