// Package shell lets other programs use a sandbox, and no other cluster.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/internal/support/kubeconfig"
	"github.com/chartcheck/chartcheck/internal/support/scratch"
	"github.com/chartcheck/chartcheck/internal/support/tether"
)

const (
	contextName = "chartcheck-sandbox"
	// grace is how long a command has to end after it is asked to.
	grace = 2 * time.Second
)

var errSandboxEnded = errors.New("the sandbox's kube-apiserver exited; --debug shows its log")

// Shell is a private kubeconfig for a sandbox.
type Shell struct {
	Kubeconfig string

	dir   *scratch.Dir
	ended <-chan struct{}
}

// Streams are a command's.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Open writes the kubeconfig. The channel is closed if the sandbox ends.
func Open(config *rest.Config, namespace string, ended <-chan struct{}) (*Shell, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	s := &Shell{Kubeconfig: dir.Join("kubeconfig"), dir: dir, ended: ended}
	if err := kubeconfig.Write(s.Kubeconfig, contextName, namespace, config); err != nil {
		return nil, errors.Join(fmt.Errorf("writing the sandbox's kubeconfig: %w", err), dir.Remove())
	}
	return s, nil
}

// Close removes the kubeconfig.
func (s *Shell) Close() error {
	return s.dir.Remove()
}

// Wait returns nil when ctx ends, and an error if the sandbox does first.
func (s *Shell) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-s.ended:
	}
	if ctx.Err() != nil {
		return nil
	}
	return errSandboxEnded
}

// Run runs a command and returns its exit status. The command is ended when ctx or the sandbox is.
func (s *Shell) Run(ctx context.Context, argv []string, streams Streams) (status int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(s.Wait(ctx)) }()

	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = environment(os.Environ(), s.Kubeconfig, s.dir.Join("cache"))
	command.Stdin, command.Stdout, command.Stderr = streams.In, streams.Out, streams.Err
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = grace

	err = tether.Run(command)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errSandboxEnded):
		return 0, cause
	case command.ProcessState == nil:
		return 0, fmt.Errorf("running %s: %w", argv[0], err)
	}
	if wait, known := command.ProcessState.Sys().(syscall.WaitStatus); known && wait.Signaled() {
		return 128 + int(wait.Signal()), nil
	}
	return command.ProcessState.ExitCode(), nil
}
