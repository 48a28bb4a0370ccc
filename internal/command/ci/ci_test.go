package ci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/finding"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/config"
	"github.com/chartcheck/chartcheck/internal/plan/request"
)

// echo describes what it was asked to rehearse, with the content of each values file.
type echo struct{}

func (echo) Close() error { return nil }

func (echo) Run(_ context.Context, p plan.Plan) []finding.Result {
	checked := p.Subject(0).Release.Chart
	values := func(chart plan.Chart) (texts []string) {
		for _, file := range chart.Values.Files {
			text, _ := os.ReadFile(file)
			texts = append(texts, string(text))
		}
		return texts
	}
	text := fmt.Sprint(filepath.Base(checked.Source.Ref), values(checked))
	if len(p.Ops) > 1 {
		text += fmt.Sprint(" from ", values(p.Ops[0].Release.Chart))
	}
	if p.Cluster.Minor != 0 {
		text += fmt.Sprint(" on ", p.Cluster.Minor)
	}
	if checked.Shown != "" {
		built, _ := filepath.Glob(filepath.Join(checked.Source.Ref, "charts", "*.tgz"))
		text += fmt.Sprintf(" as %s with %d built", filepath.ToSlash(checked.Shown), len(built))
	}
	if !p.Cluster.Target.Blank {
		text += " on a real cluster"
	}
	return []finding.Result{{Chart: text}}
}

func write(t *testing.T, files map[string]string) {
	t.Helper()
	for path, text := range files {
		if filepath.Base(path) == "Chart.yaml" {
			text = "apiVersion: v2\nversion: 1.0.0\nname: " + filepath.Base(filepath.Dir(path)) + "\n" + text
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func rehearsed(t *testing.T, command Command, c *config.Config) (lines []string) {
	t.Helper()
	command.Settings = &request.Settings{Config: c, Helm: []int{3}}
	command.Copies = &request.Copies{Log: io.Discard}
	defer command.Copies.Remove()
	command.Jobs, command.Started = 3, func(string) {}
	command.NewRunner = func(func(string)) worker.Runner { return echo{} }
	results, err := command.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range results {
		lines = append(lines, result.Chart+result.Error)
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestShardsSplitTheMatrixEvenly(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{
		"a/Chart.yaml": "", "a/ci/x-values.yaml": "x", "a/ci/y-values.yaml": "y", "b/Chart.yaml": "",
	})
	c := &config.Config{Targets: []config.Target{{KubeVersion: "1.34"}, {KubeVersion: "1.35"}}}
	whole := rehearsed(t, Command{}, c)
	expect(t, whole, "a[x] on 34", "a[x] on 35", "a[y] on 34", "a[y] on 35", "b[] on 34", "b[] on 35")
	expect(t, rehearsed(t, Command{Shard: Shard{2, 2}}, c), "a[x] on 35", "a[y] on 35", "b[] on 35")
	for count := 1; count <= 8; count++ {
		var all []string
		for index := 1; index <= count; index++ {
			part := rehearsed(t, Command{Shard: Shard{index, count}}, c)
			if len(part) < len(whole)/count || len(part) > len(whole)/count+1 {
				t.Errorf("shard %d/%d has %d cells", index, count, len(part))
			}
			all = append(all, part...)
		}
		expect(t, slices.Sorted(slices.Values(all)), whole...)
	}
}

func commit(t *testing.T) {
	const identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
	for _, line := range []string{"init -q", "add .", identity + " commit -q -m base"} {
		if output, err := exec.Command("git", strings.Fields(line)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", line, err, output)
		}
	}
}

func TestSinceSeesWhatBearsOnEveryChart(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"a/Chart.yaml": "", "b/Chart.yaml": "", "chartcheck.yaml": "", "prod.json": ""})
	c := &config.Config{Path: "chartcheck.yaml", Targets: []config.Target{{Snapshot: "prod.json"}}}
	for file, want := range map[string]int{"chartcheck.yaml": 2, "prod.json": 2, "a/values.yaml": 1, "README.md": 0} {
		commit(t)
		write(t, map[string]string{file: "changed"})
		if got := rehearsed(t, Command{Since: "HEAD"}, c); len(got) != want {
			t.Errorf("a change to %s checks %q", file, got)
		}
	}
}

func TestSinceSeesADeletedConfigurationFromBelow(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"charts/a/Chart.yaml": "", "chartcheck.yaml": ""})
	commit(t)
	if err := os.Remove("chartcheck.yaml"); err != nil {
		t.Fatal(err)
	}
	t.Chdir("charts")
	if got := rehearsed(t, Command{Since: "HEAD"}, &config.Config{}); len(got) != 1 {
		t.Errorf("it checks %q", got)
	}
}

func TestUpgradesStartFromTheBasesValues(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{
		"a/Chart.yaml": "", "a/ci/x-values.yaml": "old-x", "same/Chart.yaml": "",
		"set/Chart.yaml": "", "deploy/set.yaml": "old-set",
	})
	commit(t)
	write(t, map[string]string{
		"a/ci/x-values.yaml": "x", "a/ci/y-values.yaml": "y", "new/Chart.yaml": "", "deploy/set.yaml": "set",
	})
	c := &config.Config{Charts: []config.Chart{{Path: "set", Values: []string{"deploy/set.yaml"}}}}
	expect(t, rehearsed(t, Command{Since: "HEAD", Upgrade: true}, c),
		"a[x]", "a[x] from [old-x]", "a[y]", "new[]", "set[set]", "set[set] from [old-set]")
}

func TestFilesStandForTheChartsBuiltFromThem(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	write(t, map[string]string{
		"README.md": "", "parent/Chart.yaml": "", "parent/charts/sub/Chart.yaml": "", "lib/Chart.yaml": "type: library",
		"user/Chart.yaml": "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]",
	})
	for file, want := range map[string][]string{
		"README.md":                    nil,
		"parent/charts/sub/Chart.yaml": {"parent[]"},
		"lib/Chart.yaml":               {"user[] as user with 1 built"},
	} {
		expect(t, rehearsed(t, Command{Paths: []string{file}}, &config.Config{}), want...)
	}
	if _, err := os.Stat("user/charts"); err == nil {
		t.Error("dependencies were built in the chart itself")
	}
}

func TestAWorkerKeepsItsCluster(t *testing.T) {
	var cells []*cell
	for i := range 6 {
		cells = append(cells, &cell{cluster: plan.Cluster{Minor: 34 + i%2}})
	}
	work := newQueue(cells)
	var groups [2]*group
	var minors [2][]int
	for _, turn := range []int{0, 1, 0, 0, 0, 1} {
		var next *cell
		next, groups[turn] = work.next(groups[turn])
		minors[turn] = append(minors[turn], next.cluster.Minor)
	}
	if _, left := work.next(groups[0]); left != nil || fmt.Sprint(minors) != "[[34 34 34 35] [35 35]]" {
		t.Errorf("got %v, with %v left", minors, left)
	}
}

// interrupter ends the run during its second check.
type interrupter struct {
	cancel context.CancelCauseFunc
	calls  int
}

func (*interrupter) Close() error { return nil }

func (i *interrupter) Run(_ context.Context, p plan.Plan) []finding.Result {
	if i.calls++; i.calls == 1 {
		return []finding.Result{{Chart: "a", Verdict: finding.Fail}}
	}
	i.cancel(errors.New("interrupted"))
	return p.Unchecked(errors.New("the process ended early"))
}

func TestAnInterruptedRunKeepsItsResultsAndLeavesTheRestUnchecked(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"a/Chart.yaml": "", "b/Chart.yaml": "", "c/Chart.yaml": ""})
	ctx, cancel := context.WithCancelCause(t.Context())
	var started, got []string
	command := Command{
		Settings: &request.Settings{Config: &config.Config{}, Helm: []int{3}}, Copies: &request.Copies{}, Jobs: 1,
		NewRunner: func(func(string)) worker.Runner { return &interrupter{cancel: cancel} },
		Started:   func(text string) { started = append(started, text) },
	}
	defer command.Copies.Remove()
	results, err := command.Run(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range results {
		got = append(got, fmt.Sprint(result.Chart, " ", result.Verdict, " ", result.Error))
	}
	expect(t, got, "a fail ", "b unchecked interrupted", "c unchecked interrupted")
	expect(t, started, "Checking 1 of 3: a", "Checking 2 of 3: b")
}
