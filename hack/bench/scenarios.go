package main

import (
	"context"
	"fmt"
	"path/filepath"
)

// subject is a chart with the goals for a cold run of it.
type subject struct {
	name, path           string
	coldRatio, megabytes float64
}

// eachChart runs a scenario on the small chart, and on the user's, which is held to the goals for a large one.
func (b *bench) eachChart(run func(context.Context, subject) error) scenario {
	return func(ctx context.Context) error {
		if err := run(ctx, subject{"the small chart", b.smallChart(), 0.15, 356}); err != nil || b.chart == "" {
			return err
		}
		name, err := chartName(b.chart)
		if err != nil {
			return err
		}
		return run(ctx, subject{name, b.chart, 0.3, 780})
	}
}

func (b *bench) cold(ctx context.Context, chart subject) error {
	objects, err := b.runner.renderedObjects(ctx, chart.path)
	if err != nil {
		return err
	}
	kubeconform, err := b.runner.kubeconform(ctx, chart.path, objects)
	if err != nil {
		return err
	}
	title := "Cold, " + chart.name
	stock, dryrun := b.runner.stockRecipe(chart.path, objects), b.runner.coldRun("`chartcheck dryrun`", chart.path)
	if err := b.compare(ctx, title, stock, dryrun, b.runner.helmTemplate(chart.path), kubeconform); err != nil {
		return err
	}
	b.page.addRatioGoal(title+", against the stock recipe", dryrun, stock, chart.coldRatio)
	b.page.addMemoryGoal(title+", peak PSS", dryrun, chart.megabytes)
	b.page.addGoal(title+", peak RSS", float64(dryrun.peak.rss)/megabyte, chart.megabytes, "%.0f MB")
	return nil
}

func (b *bench) scale(ctx context.Context) error {
	var runs []*contender
	for _, objects := range []int{200, 2000} {
		dir := filepath.Join(b.runner.dir, fmt.Sprint("objects-", objects))
		if err := writeChart(dir, "large", largeTemplates(objects)); err != nil {
			return err
		}
		runs = append(runs, b.runner.coldRun(fmt.Sprintf("`chartcheck dryrun`, %d objects", objects), dir))
	}
	const title = "2,000 objects against 200"
	if err := b.compare(ctx, title, runs[0], runs[1]); err != nil {
		return err
	}
	b.page.addRatioGoal(title, runs[1], runs[0], 10)
	return nil
}

func (b *bench) manyCharts(ctx context.Context) error {
	const charts, title = 50, "Fifty small charts against one"
	dir := filepath.Join(b.runner.dir, "charts")
	for i := range charts {
		name := fmt.Sprint("small-", i)
		if err := writeChart(filepath.Join(dir, name), name, smallTemplates); err != nil {
			return err
		}
	}
	one := b.runner.coldRun("`chartcheck dryrun`, one chart", b.smallChart())
	all := b.runner.checking("`chartcheck ci`, fifty charts, each with its own CRD", charts, "ci", dir)
	if err := b.compare(ctx, title, one, all); err != nil {
		return err
	}
	b.page.addRatioGoal(title, all, one, 10)
	return nil
}

// sinceBefore compares a cold check with that of another build.
func (b *bench) sinceBefore(ctx context.Context, chart subject) error {
	earlier := b.runner
	earlier.tools.chartcheck = b.runner.tools.before
	before, now := earlier.coldRun("The earlier build", chart.path), b.runner.coldRun("This build", chart.path)
	before.missing = missing(b.runner.tools.before)
	title := "Cold, " + chart.name + ", against the earlier build"
	if err := b.compare(ctx, title, before, now); err != nil {
		return err
	}
	b.page.addRatioGoal(title, now, before, 1.05)
	return nil
}
