package cli

import (
	"os"
	"os/exec"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/chartcheck/chartcheck/internal/command/worker"
	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "worker",
		Short:  "Run rehearsals for another chartcheck process",
		Hidden: true,
		Args:   argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return worker.Serve(cmd.Context(), a.Stdin, a.Stdout, func(progress func(string)) worker.Runner {
				return a.newSession(progress)
			})
		},
	}
}

func (a *app) newWorker(budget limits.Budget, progress func(string)) *worker.Client {
	return &worker.Client{Budget: budget, Progress: progress, Command: func() *exec.Cmd {
		program, err := os.Executable()
		command := exec.Command(program, "worker", "--debug="+strconv.FormatBool(a.debug))
		if command.Stderr = a.Stderr; err != nil {
			command.Err = err
		}
		return command
	}}
}
