// Package cli defines the commands and their flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/cluster/pool"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/command/worker/launch"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

const (
	statusFailed = 1
	// StatusUnchecked says that chartcheck could not do its job.
	StatusUnchecked = 2
)

// exitStatus ends the program without a message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Process is what a command is given by the program around it.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Env            helmenv.Env
	Version        string
	// Pool keeps the sandbox for a later command. With none, each command has its own.
	Pool *pool.Pool
	// Worker has been started ahead of the command, without --debug. It may be nil.
	Worker *launch.Process
}

// app is what every command shares.
type app struct {
	Process

	debug   bool
	console *output.Console
	// spareWorker is Worker, until that is given work.
	spareWorker atomic.Pointer[launch.Process]
}

// Run runs one command line, and returns its exit status.
func Run(ctx context.Context, process Process, args []string) int {
	a := &app{Process: process}
	a.spareWorker.Store(process.Worker)
	defer func() { a.spareWorker.Load().Discard() }()
	a.console = output.NewConsole(a.Stdout, a.Stderr, a.Env, false)
	root := a.rootCommand()
	root.SetArgs(helmenv.JoinValues(args))
	err := a.execute(ctx, root)
	a.console.Progress.Clear()

	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.Is(err, output.ErrFailed):
		return statusFailed
	case errors.As(err, &status):
		return int(status)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case strings.HasPrefix(err.Error(), "unknown command") && !strings.Contains(err.Error(), "Did you mean"):
		err = fmt.Errorf(`%w; "%s --help" lists the commands`, err, root.DisplayName())
	}
	a.console.Say("Error", err.Error())
	return StatusUnchecked
}

// execute keeps Go's account of a bug for --debug.
func (a *app) execute(ctx context.Context, root *cobra.Command) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			_, _ = fmt.Fprintf(a.log(), "panic: %v\n%s", cause, debug.Stack())
			err = errors.New("chartcheck crashed, which is its own fault; --debug shows where")
		}
	}()
	return root.ExecuteContext(ctx)
}

func (a *app) rootCommand() *cobra.Command {
	// cobra gives the global flags to every command, and kube-apiserver's --version is among them.
	pflag.CommandLine = pflag.NewFlagSet("chartcheck", pflag.ContinueOnError)

	root := &cobra.Command{
		Use:   "chartcheck",
		Short: "Say what Helm would do on your cluster, without writing to it",
		Long: `chartcheck runs the real Helm against a throwaway kube-apiserver that holds a copy
of your cluster's state. Your cluster is only read.

The exit status is 0 for a pass, 1 for an error (or a warning, with --strict),
and 2 when chartcheck could not do its job.`,
		Example: `  chartcheck dryrun ./chart
  chartcheck dryrun ./chart --no-cluster --watch
  chartcheck ci --since origin/main --upgrade
  chartcheck plan --since origin/main`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			a.Env.ApplySettings(cmd.Flags())
			a.console = output.NewConsole(a.Stdout, a.Stderr, a.Env, a.debug)
		},
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetUsageFunc(writeUsage)
	root.SetFlagErrorFunc(explainFlagError)
	if a.Env.IsPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "helm chartcheck"}
	}
	root.PersistentFlags().BoolVar(&a.debug, "debug", false, "write the server's and Helm's logs to standard error")
	root.AddCommand(a.dryrunCommand(), a.ciCommand(), a.planCommand(), a.snapshotCommand(), a.sandboxCommand(),
		a.preflightCommand(), a.explainCommand(), a.versionCommand(), a.workerCommand())
	return root
}

// log is where the libraries' own accounts go.
func (a *app) log() io.Writer {
	if a.debug {
		return a.console.Log()
	}
	return io.Discard
}

// newSession also takes over the libraries' global logs, so each command calls it once.
func (a *app) newSession(environment rehearsal.Environment) *rehearsal.Session {
	if environment.Pool = a.Pool; a.debug {
		environment.Debug = a.log()
	}
	session := rehearsal.NewSession(environment)
	session.CaptureGlobalLogs()
	return session
}

// captureLogs is for a command that uses the libraries and needs no session of its own.
func (a *app) captureLogs() {
	a.close(a.newSession(rehearsal.Environment{Progress: a.console.Progress.Set}))
}

// close comes after the verdict, and cannot change it.
func (a *app) close(closer io.Closer) {
	if err := closer.Close(); err != nil {
		a.console.Say("Warning", fmt.Sprintf("cleaning up: %v", err))
	}
}
