package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/command/worker/launch"
	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "worker",
		Short:  "Run rehearsals for another chartcheck process",
		Hidden: true,
		Args:   argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return worker.Serve(cmd.Context(), a.Stdin, a.Stdout, func(parent *worker.Parent) worker.Reader {
				return a.newSession(
					rehearsal.Environment{Progress: parent.Progress, Playing: parent.Playing, Login: parent.Login})
			})
		},
	}
}

// newRunner rehearses in a worker, unless the sandbox is one that this process keeps.
func (a *app) newRunner(budget limits.Budget, progress func(string)) worker.Reader {
	if a.Pool != nil {
		return a.newSession(rehearsal.Environment{Progress: progress})
	}
	return a.newWorker(budget, progress)
}

func (a *app) newWorker(budget limits.Budget, progress func(string)) *worker.Client {
	return &worker.Client{
		Budget: budget, Progress: progress, Debug: a.debug, Stderr: a.Stderr,
		Login: func(ctx context.Context, connection plan.Connection, rejected string) (target.Credential, error) {
			a.console.Progress.Clear()
			return target.RunPlugin(ctx, connection, rejected)
		},
		Launch: func() (*launch.Process, error) {
			early := a.spareWorker.Swap(nil)
			if early != nil && !a.debug {
				return early, nil
			}
			early.Discard()
			return launch.Worker(a.debug)
		},
	}
}
