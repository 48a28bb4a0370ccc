package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/command/worker/limits"
	"github.com/chartcheck/chartcheck/internal/rehearsal"
)

func (a *app) preflightCommand() *cobra.Command {
	var request rehearsal.PreflightRequest
	var flags reportFlags
	var budget limits.Budget
	cmd := &cobra.Command{
		Use:   "preflight --to VERSION",
		Short: "List the releases that a cluster upgrade would strand",
		Long: `Ask the kube-apiserver of the next version about each stored release. One whose
manifest or hooks hold a kind that is no longer served cannot be upgraded after the
move, whatever its values. CRDs that carry leftovers of v1beta1 are listed too.

The exit status is 1 when a release would be stranded.`,
		Example: `  chartcheck preflight --to 1.36 -A
  chartcheck preflight --to 1.25 -n storage`,
		Args: argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if request.Cluster.Minor == 0 {
				return errors.New("preflight needs the version that the cluster moves to, as in --to 1.36")
			}
			a.inherit(cmd, &request.Cluster.Target, &request.Namespace)
			templates := a.newWorker(budget, nil)
			defer a.close(templates)
			request.Rerender = templates.Rerender
			return a.preflight(cmd.Context(), request, &flags)
		},
	}
	group(cmd, "Selection", func(f *pflag.FlagSet) {
		addKubeVersionFlag(cmd, &request.Cluster, "to", "the Kubernetes version that the cluster moves to")
		f.StringVarP(&request.Namespace, "namespace", "n", "", "the namespace whose releases to check")
		f.BoolVarP(&request.AllNamespaces, "all-namespaces", "A", false, "check the releases of every namespace")
	})
	group(cmd, targetGroup, func(*pflag.FlagSet) { addSnapshotFlag(cmd, &request.Cluster.Target) })
	addServerFlags(cmd, &request.Cluster)
	flags.add(cmd)
	addConnectionFlags(cmd, &request.Cluster.Target.Connection)
	addBudgetFlags(cmd, &budget)
	return cmd
}

func (a *app) preflight(ctx context.Context, request rehearsal.PreflightRequest, flags *reportFlags) error {
	flags.settings.Cluster = request.Cluster
	printer, err := flags.resolve(ctx, a)
	if err != nil {
		return err
	}
	request.Policy = flags.settings.Policy("")
	session := a.newSession(rehearsal.Environment{Progress: a.console.Progress.Set})
	defer a.close(session)
	results := session.Preflight(ctx, request)
	if err := ctx.Err(); err != nil {
		return err
	}
	return printer.Finish(results)
}
