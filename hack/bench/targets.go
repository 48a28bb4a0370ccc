package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The size of a large cluster.
const crds, namespaces = 1000, 500

func (b *bench) manyCRDs(ctx context.Context) error {
	const title = "A target with 1,000 CRDs against one with none"
	dir := filepath.Join(b.runner.dir, "crds")
	if err := writeCRDs(dir, crds); err != nil {
		return err
	}
	many := fmt.Sprintf("%d CRDs of %d fields in %d groups", crds, fieldsPerCRD, crds/kindsPerGroup)
	var targets tree
	var runs []*contender
	for _, target := range []struct {
		holds string
		flags []string
	}{
		{"no CRDs", nil},
		{many, []string{"--crds", dir}},
	} {
		sandbox, err := b.runner.startTarget(ctx, &targets, target.flags)
		if err != nil {
			return err
		}
		defer sandbox.stop(syscall.SIGTERM)
		kubeconfig, err := sandbox.nextLine(ctx)
		if err != nil {
			return fmt.Errorf("start the target with %s: %w", target.holds, err)
		}
		run := b.runner.checking("`chartcheck dryrun` on a sandbox with "+target.holds, 1,
			"dryrun", releaseName, b.smallChart(), "--kubeconfig", string(kubeconfig))
		run.prepare = func(ctx context.Context) error { return targets.awaitIdle(ctx, 2*time.Second) }
		run.noMemory = true
		runs = append(runs, run)
	}
	if err := b.compare(ctx, title, runs[0], runs[1]); err != nil {
		return err
	}
	b.page.addRatioGoal(title, runs[1], runs[0], 1.5)
	return nil
}

// startTarget starts a sandbox that prints its kubeconfig's path. Its command lasts as long as its input,
// so it cannot outlive this process.
func (r *runner) startTarget(ctx context.Context, processes *tree, flags []string) (*background, error) {
	args := append([]string{"sandbox", "--no-cluster"}, flags...)
	cmd := r.command(ctx, r.tools.chartcheck, append(args, "--", "sh", "-c", `echo "$KUBECONFIG"; exec cat`)...)
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return processes.background(cmd)
}

func (b *bench) largeSnapshot(ctx context.Context) error {
	const title = "A snapshot with 1,000 CRDs and 500 namespaces against no cluster"
	dir := filepath.Join(b.runner.dir, "snapshot")
	var tenants strings.Builder
	for i := range namespaces {
		fmt.Fprintf(&tenants, tenantFormat, i)
	}
	definitions, objects := filepath.Join(dir, "crds"), filepath.Join(dir, "tenants.yaml")
	if err := writeCRDs(definitions, crds); err != nil {
		return err
	} else if err := writeFiles(dir, map[string]string{filepath.Base(objects): tenants.String()}); err != nil {
		return err
	}
	file, program := filepath.Join(dir, "large.json"), b.runner.tools.chartcheck
	if _, err := new(tree).output(b.runner.command(ctx, program, "sandbox", "--no-cluster",
		"--crds", definitions, "--objects", objects, "--", program.path, "snapshot", file)); err != nil {
		return fmt.Errorf("take the snapshot: %w", err)
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	blank := b.runner.coldRun("`chartcheck dryrun --no-cluster`", b.smallChart())
	large := b.runner.checking("`chartcheck dryrun --snapshot`, of "+megabytes(uint64(info.Size())), 1,
		"dryrun", releaseName, b.smallChart(), "--snapshot", file, "--namespace", "tenant-7")
	if err := b.compare(ctx, title, blank, large); err != nil {
		return err
	}
	b.page.addRatioGoal(title, large, blank, 1.25)
	return nil
}

// tenantFormat is a namespace with what a snapshot saves of it. Its one argument is a number.
const tenantFormat = `---
{apiVersion: v1, kind: Namespace, metadata: {name: tenant-%[1]d, labels: {team: team-%[1]d}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: tenant-%[1]d}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods, namespace: tenant-%[1]d}, spec: {hard: {pods: "50"}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: memory, namespace: tenant-%[1]d},
 spec: {limits: [{type: Container, default: {memory: 256Mi}}]}}
`
