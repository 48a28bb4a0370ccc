// Command chartcheck says what "helm upgrade --install" would do on a cluster, without writing to it.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/chartcheck/chartcheck/internal/command/cli"
	"github.com/chartcheck/chartcheck/internal/command/worker/headstart"
	"github.com/chartcheck/chartcheck/internal/plan/gitops/helmfile"
	"github.com/chartcheck/chartcheck/sandbox/embedded"
)

// lastResort is how long an orderly end may take after a signal.
const lastResort = 4 * time.Second

var errInterrupted = errors.New("interrupted")

func main() {
	embedded.ServeIfLaunched()
	// Parsing charts makes much garbage and little that lasts.
	worker := headstart.End(200)
	helmfile.ServeIfLaunched()

	process := cli.Process{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Getenv, Version: ownVersion(), Worker: worker,
	}
	// Helm's libraries print to os.Stdout, which is for the report alone.
	os.Stdout = os.Stderr
	// They also tell plugins that this is $HELM_BIN, which a plugin may run.
	os.Args[0] = process.Env.Program()
	os.Exit(cli.Run(untilSignal(), process, os.Args[1:]))
}

// version is set by a release build, with -ldflags "-X main.version=...".
var version string

func ownVersion() string {
	if version != "" {
		return version
	}
	if build, found := debug.ReadBuildInfo(); found && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// untilSignal may end the process at any point, because its children end with it.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted)
		select {
		case <-signals:
		case <-time.After(lastResort):
		}
		os.Exit(cli.StatusUnchecked)
	}()
	return ctx
}
