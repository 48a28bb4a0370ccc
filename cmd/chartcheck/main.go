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

	"github.com/chartcheck/chartcheck/sandbox/embedded"
)

// lastResort is how long an orderly end may take after a signal.
const lastResort = 4 * time.Second

var errInterrupted = errors.New("interrupted")

func main() {
	embedded.ServeIfLaunched()

	// Parsing charts makes much garbage and little that lasts.
	debug.SetGCPercent(200)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, env: os.Getenv}
	// Helm's libraries print to os.Stdout, which is for the report alone.
	os.Stdout = os.Stderr
	os.Exit(a.execute(untilSignal(), os.Args[1:]))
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
		os.Exit(statusUnchecked)
	}()
	return ctx
}
