package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// patience bounds every wait, so that a hang is reported.
	patience = 5 * time.Minute
	// longestLine is the size of the largest report that can be read.
	longestLine = 64 << 20
)

// runner starts the programs, in a folder of their own.
type runner struct {
	tools          tools
	dir, helmMajor string
	rbac           bool
}

var usersSetting = regexp.MustCompile(`^(HELM_|KUBE|ETCD|GITHUB_)`)

// command keeps the user's cluster, Helm settings and chartcheck.yaml away from the tool.
func (r *runner) command(ctx context.Context, t tool, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.path, args...)
	cmd.Dir = r.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), usersSetting.MatchString)
	private := []string{"KUBECONFIG", "KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"}
	for _, name := range private {
		cmd.Env = append(cmd.Env, name+"="+filepath.Join(r.dir, strings.ToLower(name)))
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// output runs the command to its end. Standard output is returned even with an error.
func (t *tree) output(cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := t.start(cmd); err != nil {
		return nil, err
	}
	if err := cmd.Wait(); err != nil {
		return stdout.Bytes(), fmt.Errorf("%s: %w\n%s%s", cmd, err, tail(stdout.Bytes()), tail(stderr.Bytes()))
	}
	return stdout.Bytes(), nil
}

func tail(output []byte) []byte { return output[max(0, len(output)-4000):] }

// background is a process that runs until it is stopped.
type background struct {
	cmd *exec.Cmd
	// lines is its standard output, closed after it has ended.
	lines chan []byte
	// ended is closed once err is set.
	ended chan struct{}
	err   error
}

func (t *tree) background(cmd *exec.Cmd) (*background, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := t.start(cmd); err != nil {
		return nil, err
	}
	p := &background{cmd: cmd, lines: make(chan []byte, 16), ended: make(chan struct{})}
	go func() {
		scanner := bufio.NewScanner(stdout)
		scanner.Buffer(nil, longestLine)
		for scanner.Scan() {
			p.lines <- bytes.Clone(scanner.Bytes())
		}
		cause := errors.Join(errors.New("ended early"), scanner.Err(), cmd.Wait())
		p.err = fmt.Errorf("%s: %w\n%s", cmd, cause, tail(stderr.Bytes()))
		close(p.ended)
		close(p.lines)
	}()
	return p, nil
}

func (p *background) nextLine(ctx context.Context) ([]byte, error) {
	select {
	case line, open := <-p.lines:
		if !open {
			return nil, p.err
		}
		return line, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(patience):
		return nil, fmt.Errorf("%s printed nothing for %s", p.cmd, patience)
	}
}

// stop sends the signal and waits for the end, killing a process that does not heed it.
func (p *background) stop(signal os.Signal) {
	// Both fail only when the process has ended, or on Windows, where the kill follows.
	_ = p.cmd.Process.Signal(signal)
	kill := time.AfterFunc(p.cmd.WaitDelay, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	for range p.lines {
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
