package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

func (b *bench) manyReleases(ctx context.Context) error {
	const few, many = 30, 300
	lists := map[int]string{}
	for _, count := range []int{few, many} {
		dir := filepath.Join(b.runner.dir, fmt.Sprint("releases-", count))
		if err := writeDeployRepository(ctx, dir, count); err != nil {
			return err
		}
		lists[count] = filepath.Join(dir, "chartcheck.yaml")
	}
	one := b.runner.coldRun("`chartcheck dryrun`, one chart", b.smallChart())
	planOf := func(count int) *contender {
		name := fmt.Sprintf("`chartcheck plan`, %d releases, each with its own CRD and namespace", count)
		return b.runner.checking(name, count, "plan", "--config", lists[count])
	}
	short, long := planOf(few), planOf(many)
	changed := b.runner.checking("`chartcheck plan --since`, one of the 300 changed", 1,
		"plan", "--config", lists[many], "--since", "HEAD")
	if err := b.compare(ctx, "Lists of releases against one chart", one, short, long, changed); err != nil {
		return err
	}
	b.page.addRatioGoal("A plan of 30 releases against one chart", short, one, 3)
	b.page.addRatioGoal("A plan of 300 releases against one of 30", long, short, 10)
	b.page.addMemoryGoal("A plan of 300 releases, peak PSS", long, 1500)
	b.page.addRatioGoal("One of 300 releases changed, against all", changed, long, 0.5)
	return nil
}

// writeDeployRepository commits a list of small releases, and then changes the values of the middle one.
func writeDeployRepository(ctx context.Context, dir string, count int) error {
	files := map[string]string{"chartcheck.yaml": "releases:\n"}
	for i := range count {
		name := fmt.Sprint("small-", i)
		if err := writeChart(filepath.Join(dir, name), name, smallTemplates); err != nil {
			return err
		}
		files[name+".yaml"] = "size: 4\n"
		files["chartcheck.yaml"] += fmt.Sprintf(
			"  - {name: %s, namespace: %[1]s, chart: %[1]s, values: [%[1]s.yaml], args: [--create-namespace]}\n", name)
	}
	if err := writeFiles(dir, files); err != nil {
		return err
	}
	git := []string{"-C", dir, "-c", "user.name=bench", "-c", "user.email=bench@example.com"}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "--no-gpg-sign", "-m", "base"}} {
		if output, err := exec.CommandContext(ctx, "git", append(git, args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w\n%s", args[0], err, output)
		}
	}
	return writeFiles(dir, map[string]string{fmt.Sprintf("small-%d.yaml", count/2): "size: 5\n"})
}
