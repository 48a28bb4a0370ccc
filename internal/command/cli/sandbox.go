package cli

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/shell"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/plan/request"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

func (a *app) sandboxCommand() *cobra.Command {
	var wanted rehearsal.StageRequest
	var chart plan.Chart
	cmd := &cobra.Command{
		Use:                   "sandbox [CHART] [flags] [-- COMMAND [ARG...]]",
		DisableFlagsInUseLine: true,
		Short:                 "Run any command against a throwaway copy of the target",
		Long: `Start a kube-apiserver that holds the target's state, and those CRDs of the chart's
crds/ that the target lacks. Run COMMAND with KUBECONFIG set to it. Variables that
could send Helm or kubectl to the real cluster are removed. The exit status is the
command's.

Without a command, print the kubeconfig's path and stay until interrupted. No
controller or kubelet runs, so Pods never start.`,
		Example: `  chartcheck sandbox ./chart -- helm install demo ./chart --dry-run=server
  chartcheck sandbox ./chart --no-cluster -- kubectl explain widgets.spec`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, command = args[:dash], args[dash:]
			}
			if err := argumentCount(0, 1)(cmd, args); err != nil {
				return err
			}
			if len(args) == 1 {
				chart.Source.Ref, wanted.Chart = args[0], &chart
			}
			if err := request.ReadPipes(&chart.Values, a.Stdin); err != nil {
				return err
			}
			a.inherit(cmd, &wanted.Cluster.Target, &wanted.Namespace)
			return a.sandbox(cmd.Context(), wanted, command)
		},
	}
	group(cmd, "Release", func(f *pflag.FlagSet) {
		f.StringVar(&wanted.Release, "release", "",
			"copy the release with this `name`, and its objects (default: the chart's name)")
		f.StringVarP(&wanted.Namespace, "namespace", "n", "", "the release's namespace, which is also the kubeconfig's")
	})
	addTargetFlags(cmd, &wanted.Cluster)
	addValueFlags(cmd, &chart.Values)
	addSourceFlags(cmd, &chart.Source)
	addConnectionFlags(cmd, &wanted.Cluster.Target.Connection)
	return cmd
}

func (a *app) sandbox(ctx context.Context, wanted rehearsal.StageRequest, command []string) error {
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fmt.Errorf("finding the command: %w", err)
		}
	}
	session := a.newSession(rehearsal.Environment{Progress: a.console.Progress.Set})
	defer a.close(session)
	staged, err := session.Stage(ctx, wanted)
	if err != nil {
		return err
	}
	private, err := shell.Open(staged.Config, staged.Namespace, staged.Done)
	if err != nil {
		return err
	}
	defer a.close(private)
	a.console.Say("Sandbox", staged.Description)
	for _, note := range staged.Notes {
		a.console.Say("Note", note)
	}

	if len(command) == 0 {
		if _, err := fmt.Fprintln(a.Stdout, private.Kubeconfig); err != nil {
			return err
		}
		a.console.Progress.Set("Set KUBECONFIG to that file; Ctrl-C ends the sandbox")
		return private.Wait(ctx)
	}
	status, err := private.Run(ctx, command, shell.Streams{In: a.Stdin, Out: a.Stdout, Err: a.Stderr})
	if err != nil {
		return err
	}
	return exitStatus(status)
}
