package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/chartcheck/chartcheck/internal/finding"
)

// switchedComponent has five switches, four of them behind the first. Its argument is its name.
const switchedComponent = `{{- with .Values.%[1]s }}{{- if .enabled }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      hostNetwork: {{ .hostNetwork }}
      containers:
        - {name: web, image: web, args: ["--debug={{ .debug }}"]}
{{- if .service }}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}
{{- end }}
{{- if .budget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[1]s}}}
{{- end }}
{{- end }}{{- end }}
`

func (b *bench) explore(ctx context.Context) error {
	const switches, title = 100, "Exploring a chart with 100 switches"
	dir := filepath.Join(b.runner.dir, "switches")
	files := map[string]string{"Chart.yaml": "apiVersion: v2\nname: switches\nversion: 0.1.0\n"}
	for i := range switches / 5 {
		name := fmt.Sprint("part", i)
		files["templates/"+name+".yaml"] = fmt.Sprintf(switchedComponent, name)
		files["values.yaml"] += fmt.Sprintf(
			"%s: {enabled: %t, hostNetwork: false, debug: false, service: false, budget: false}\n", name, i%4 == 0)
	}
	if err := writeFiles(dir, files); err != nil {
		return err
	}
	template, explored := b.runner.helmTemplate(dir), b.runner.exploring(dir)
	cold := b.runner.coldRun("`chartcheck dryrun`", dir)
	if err := b.compare(ctx, title, template, cold, explored); err != nil {
		return err
	}
	allowed := &contender{}
	if template.median() > 0 {
		allowed.times = []time.Duration{switches*template.median() + cold.median()}
	}
	b.page.addRatioGoal(title+", against 100 of `helm template` and a cold check", explored, allowed, 1)
	if b.chart == "" {
		return nil
	}
	return b.exploreLarge(ctx)
}

func (b *bench) exploreLarge(ctx context.Context) error {
	name, err := chartName(b.chart)
	if err != nil {
		return err
	}
	explored := b.runner.exploring(b.chart)
	if err := b.compare(ctx, "Exploring "+name, explored); err != nil {
		return err
	}
	b.page.addGoal("Exploring "+name, explored.median().Seconds(), 180, "%.0f s")
	b.page.addMemoryGoal("Exploring "+name+", peak PSS", explored, 1500)
	return nil
}

// exploring may find faults, but must reach every switch.
func (r *runner) exploring(chart string) *contender {
	c := &contender{name: "`chartcheck dryrun --explore`"}
	c.run = func(ctx context.Context, processes *tree) error {
		output, err := processes.output(r.chartcheck(ctx, "dryrun", releaseName, chart, "--no-cluster", "--explore"))
		var report struct{ Results []finding.Result }
		if json.Unmarshal(output, &report) != nil || len(report.Results) != 1 {
			return fmt.Errorf("chartcheck gave no report: %w", err)
		}
		counts := report.Results[0].Explored
		if counts == nil || counts.Unreached > 0 || report.Results[0].Error != "" {
			return fmt.Errorf("the exploration did not end\n%s", tail(output))
		}
		c.note = fmt.Sprintf("%d switches, %d tried, in %d variants", counts.Switches, counts.Tried, counts.Variants)
		return nil
	}
	return c
}
