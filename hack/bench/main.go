// Command bench times whole chartcheck processes beside their baselines, and prints Markdown. Run it with make bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// bench is one run of the benchmark: it chooses what to compare.
type bench struct {
	runner      runner
	page        page
	chart, only string
	runs, soak  int
}

func main() {
	b := &bench{page: page{out: os.Stdout}}
	b.runner.tools.addFlags()
	flag.StringVar(&b.chart, "chart", "", "a chart folder or archive to measure beside the generated ones")
	flag.StringVar(&b.only, "only", "cold,watch,crds,snapshot,scale,ci,explore,plan,policies",
		"the scenarios to run; may be empty with -soak")
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command")
	flag.IntVar(&b.soak, "soak", 0,
		fmt.Sprintf("also compare --watch's memory after %d checks and after this many", soakBaseline))
	flag.BoolVar(&b.runner.rbac, "rbac", false,
		"turn RBAC on in the stock recipe, as envtest does; the server's own default is off")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type scenario func(context.Context) error

func (b *bench) scenarios() ([]scenario, error) {
	switch {
	case b.runs < 1:
		return nil, errors.New("-runs must be at least 1")
	case b.soak != 0 && b.soak <= soakBaseline:
		return nil, fmt.Errorf("-soak must be more than %d", soakBaseline)
	}
	known := map[string]scenario{
		"cold": b.eachChart(b.cold), "watch": b.watching(b.watch),
		"crds": b.manyCRDs, "snapshot": b.largeSnapshot, "scale": b.scale, "ci": b.manyCharts, "plan": b.manyReleases,
		"policies": b.manyPolicies, "explore": b.explore, "before": b.eachChart(b.sinceBefore),
	}
	var chosen []scenario
	for _, name := range strings.FieldsFunc(b.only, func(r rune) bool { return r == ',' }) {
		if known[name] == nil {
			return nil, fmt.Errorf("there is no scenario %q; -only takes %s",
				name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		chosen = append(chosen, known[name])
	}
	if b.soak != 0 {
		chosen = append(chosen, b.watching(b.soakWatch))
	}
	return chosen, nil
}

func (b *bench) run(ctx context.Context) error {
	scenarios, err := b.scenarios()
	if err != nil {
		return err
	}
	if err := b.runner.tools.find(); err != nil {
		return err
	}
	if b.chart != "" {
		if b.chart, err = filepath.Abs(b.chart); err != nil {
			return err
		}
		if _, err := os.Stat(b.chart); err != nil {
			return fmt.Errorf("-chart: %w", err)
		}
	}
	if b.runner.dir, err = os.MkdirTemp("", "chartcheck-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.runner.dir)
	if err := writeChart(b.smallChart(), "small", smallTemplates); err != nil {
		return err
	}

	versions, err := b.runner.toolVersions(ctx)
	if err != nil {
		return err
	}
	if err := b.printMethod(versions); err != nil {
		return err
	}
	for _, scenario := range scenarios {
		if err := scenario(ctx); err != nil {
			return err
		}
	}
	return b.page.printGoals()
}

func (b *bench) smallChart() string { return filepath.Join(b.runner.dir, "small") }
