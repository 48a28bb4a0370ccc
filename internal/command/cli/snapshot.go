package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chartcheck/chartcheck/internal/cluster/target"
	"github.com/chartcheck/chartcheck/internal/command/helmenv"
	"github.com/chartcheck/chartcheck/internal/plan"
	"github.com/chartcheck/chartcheck/internal/report/output"
)

func (a *app) snapshotCommand() *cobra.Command {
	var spec plan.Target
	var options target.CaptureOptions
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save the target, for jobs that have no cluster credentials",
		Long: `Save what can change a verdict: the cluster's version, APIs, CRDs, policies and
quotas. "dryrun --snapshot FILE" then needs no cluster. The file has a stable order,
so it can be committed, and holds no Secret data unless a flag asks for it.`,
		Example: `  chartcheck snapshot prod.json --kube-context prod

  # With the releases of one namespace, to rehearse their upgrades
  chartcheck snapshot prod.json -n retail --releases`,
		Args: argumentCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.Env.ApplyConnection(cmd.Flags())
			inheritNamespace(a.Env, &options.Namespace)
			return a.snapshot(cmd.Context(), spec, options, args[0])
		},
	}
	group(cmd, "Content", func(f *pflag.FlagSet) {
		f.StringVarP(&options.Namespace, "namespace", "n", "",
			"limit --releases, --secrets and --include to this namespace")
		f.BoolVar(&options.Releases, "releases", false,
			"also save Helm's releases and their objects; these hold secret data")
		f.BoolVar(&options.Secrets, "secrets", false, "also save the data of Secrets, for lookup")
		f.StringSliceVar(&options.Include, "include", nil,
			"also save the objects of this `resource`, such as configmaps (repeatable)")
	})
	addConnectionFlags(cmd, &spec.Connection)
	return cmd
}

func (a *app) snapshot(ctx context.Context, spec plan.Target, options target.CaptureOptions, file string) error {
	for _, kubeconfig := range append(helmenv.Kubeconfigs(), spec.Connection.Kubeconfig) {
		if output.IsSame(kubeconfig, file) {
			return fmt.Errorf("the snapshot would overwrite the kubeconfig %s; choose another file", file)
		}
	}
	a.captureLogs()
	a.console.Progress.Set("Reading the cluster")
	cluster, err := target.Open(ctx, spec, nil)
	if err != nil {
		return err
	}
	if cluster.Facts().Kind == target.Blank {
		return errors.New("there is no cluster to save, because there is no kubeconfig; " +
			"set KUBECONFIG or pass --kubeconfig")
	}
	saved, err := target.Capture(ctx, cluster, options)
	if err != nil {
		return err
	}
	if err := saved.Write(file); err != nil {
		return err
	}
	for _, gap := range saved.Gaps() {
		a.console.Say("Not saved", gap)
	}
	if saved.HoldsSecrets() {
		a.console.Say("Warning", file+" holds secret data; only you can read it, and it must not be committed")
	}
	a.console.Say("Saved", cluster.Facts().Description+" to "+file)
	return nil
}
