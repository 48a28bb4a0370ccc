package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/chartcheck/chartcheck/internal/finding"
)

const releaseName = "bench"

func (r *runner) chartcheck(ctx context.Context, args ...string) *exec.Cmd {
	return r.command(ctx, r.tools.chartcheck, append(args, "--helm-version", r.helmMajor, "-o", "json")...)
}

// checking is a contender that runs chartcheck once, and must get that many passes.
func (r *runner) checking(name string, results int, args ...string) *contender {
	c := &contender{name: name}
	c.run = func(ctx context.Context, processes *tree) error {
		output, err := processes.output(r.chartcheck(ctx, args...))
		if err != nil {
			return err
		}
		objects, err := passedObjects(output, results)
		c.note = fmt.Sprintf("%d objects", objects)
		return err
	}
	return c
}

func (r *runner) coldRun(name, chart string) *contender {
	return r.checking(name, 1, "dryrun", releaseName, chart, "--no-cluster")
}

// passedObjects refuses anything but the expected passes: an early failure would be timed as a fast run.
func passedObjects(output []byte, results int) (int, error) {
	var report struct {
		Results []finding.Result `json:"results"`
	}
	if err := json.Unmarshal(output, &report); err != nil {
		return 0, fmt.Errorf("read chartcheck's report: %w\n%s", err, tail(output))
	}
	if len(report.Results) != results {
		return 0, fmt.Errorf("chartcheck gave %d results, not %d", len(report.Results), results)
	}
	objects := 0
	for _, result := range report.Results {
		if result.Verdict != finding.Pass {
			return 0, fmt.Errorf("the verdict on %s is %q, and only a pass is timed\n%s",
				result.Chart, result.Verdict, tail(output))
		}
		objects += result.Objects
	}
	return objects, nil
}
